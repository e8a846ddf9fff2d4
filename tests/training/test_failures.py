"""Full disks, Ctrl-C, a second job and damaged files: one clear error, and no work lost."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import torch

import aslant
from aslant.cli import main
from aslant.errors import AslantError, OptionError, OutputError, TrainingError
from aslant.models.storage import read_tensors, write_tensors
from aslant.training.run import Run

STORED = Path(__file__).parents[1] / "stored"
SMALL = {"width": 0.05, "depth": 0.05, "crop": 64, "batch": 2}


def train(out, **options):
    options = {"epochs": 0.75, "settings": SMALL, "export": False, "device": "cpu"} | options
    return aslant.train(STORED / "bars", out, **options)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(tmp_path_factory.mktemp("unbroken") / "run")


@pytest.fixture
def fill_disk(unbroken):  # whose run has compiled the kernels, which would be written too
    """A function after which no file may grow past so many bytes; None makes room again."""
    resource = pytest.importorskip("resource")
    usual, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (usual if size is None else size, hard))

    return limit


def resumes_to(unbroken, folder):
    done = train(folder, resume=True, report=False)
    a, b = (read_tensors(run.folder / "model.safetensors")[0] for run in (unbroken, done))
    return all(map(torch.equal, a.values(), b.values()))


@pytest.mark.parametrize(
    "step, size, file",
    [(1, 100, "metrics.jsonl"), (1, 20_000, "checkpoint"), (6, 20_000, "model.safetensors")],
)
def test_a_full_disk_keeps_the_last_checkpoint(unbroken, fill_disk, tmp_path, step, size, file):
    with pytest.raises(OutputError, match=f"{file}.*: cannot be written"):
        try:
            train(tmp_path, watch=lambda status: status.step == step and fill_disk(size))
        finally:
            fill_disk(None)
    assert resumes_to(unbroken, tmp_path)


@pytest.mark.parametrize("streams", [False, True])
def test_a_full_disk_before_the_first_step_leaves_the_folder_usable(
    fill_disk, tmp_path, monkeypatch, streams
):
    monkeypatch.setattr("aslant.api.training._MEMORY_FOR_TILES", 0.4 * (not streams))
    with pytest.raises(OutputError, match="decoded images need" if streams else "checkpoint"):
        try:
            fill_disk(20_000)
            train(tmp_path / "run")
        finally:
            fill_disk(None)
    Run(tmp_path / "run").require_unused()


def test_a_full_disk_in_an_export_keeps_the_old_file(unbroken, fill_disk, tmp_path):
    (out := tmp_path / "a.onnx").write_text("old")
    with pytest.raises(OutputError, match="cannot be written"):
        try:
            fill_disk(20_000)
            aslant.export_model(unbroken, out)
        finally:
            fill_disk(None)
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]


def test_tensorboard_gets_the_metrics_and_its_failure_is_told(unbroken, tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    losses = reading.EventAccumulator(str(unbroken.folder / "tensorboard")).Reload().Scalars("loss")
    rows = [json.loads(line) for line in (unbroken.folder / "metrics.jsonl").open()][:-1]
    assert [event.value for event in losses] == pytest.approx([row["loss"] for row in rows])

    def block(_):
        shutil.rmtree(tmp_path / "tensorboard")
        (tmp_path / "tensorboard").touch()

    with pytest.raises(OutputError, match=r"tensorboard.*cannot be written"):
        train(tmp_path, watch=block)


@pytest.mark.parametrize(
    "command, where, resumable",
    [
        ("train", "aslant.training.loading.Layout.decode", False),
        ("train", "aslant.training.run.Run.write_checkpoint", False),
        ("train", "aslant.api.deploying.checked_graph", True),
        ("export", "aslant.api.exporting.checked_graph", False),
    ],
)
def test_ctrl_c_gets_one_line(unbroken, tmp_path, monkeypatch, capsys, command, where, resumable):
    monkeypatch.setattr(where, lambda *_: signal.raise_signal(signal.SIGINT))
    settings = [f"--set={name}={value}" for name, value in SMALL.items()]
    given = (
        [STORED / "bars", "--epochs=0.75", *settings] if command == "train" else [unbroken.folder]
    )
    with pytest.raises(SystemExit, match="130"):
        main([command, *map(str, given), "-o", str(out := tmp_path / "out.onnx")])
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("stopped") and ("--resume" in line) == resumable
    assert resumes_to(unbroken, out) if resumable else not list(tmp_path.rglob("*.safetensors"))


def test_ctrl_c_after_the_last_step_is_not_lost(unbroken, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, watch=lambda s: s.progress == 1 and os.kill(os.getpid(), signal.SIGINT))
    assert resumes_to(unbroken, tmp_path)


def test_a_second_job_is_kept_out_of_a_run(unbroken, tmp_path):
    refused = []

    def intrude(status):
        with pytest.raises(OutputError, match="another job is training in it"):
            train(tmp_path, resume=True)
        refused.append(status.step)

    train(tmp_path, watch=intrude, report=False)
    assert refused and resumes_to(unbroken, tmp_path)


def changed(fields, **changes):
    return json.dumps(fields | changes)


def with_feed(fields, **feed):
    return changed(fields, recipe=fields["recipe"] | {"feed": fields["recipe"]["feed"] | feed})


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: "[" * 100_000,
        lambda fields: changed(fields, steps="many"),
        lambda fields: changed(fields, steps=0, seconds=float("nan")),
        lambda fields: changed(fields, reading=[]),
        lambda fields: with_feed(fields, crop=0),
        lambda fields: changed(fields, card=fields["card"] | {"nms": 7}),
        lambda fields: changed(fields, card=fields["card"] | {"design": {"width": 4}}),
    ],
)
def test_a_damaged_run_json_is_named(damage, tmp_path):
    file = shutil.copytree(STORED / "run-1", tmp_path / "run") / "run.json"
    file.write_text(damage(json.loads(file.read_text())))
    with pytest.raises(AslantError, match=r"run\.json: "):
        aslant.train(STORED / "bars", file.parent, resume=True, device="cpu")


@pytest.mark.parametrize(
    "damage",
    [
        lambda state, note: (state, '{"progress": -1}'),
        lambda state, note: (dict(list(state.items())[1:]), note),
        lambda state, note: ({k: v * torch.nan for k, v in state.items()}, note),
    ],
)
def test_a_damaged_checkpoint_is_named(damage, tmp_path):
    file = shutil.copytree(STORED / "run-1", tmp_path / "run") / "checkpoint.safetensors"
    write_tensors(file, *damage(*read_tensors(file)))
    with pytest.raises(TrainingError, match=r"checkpoint\.safetensors: "):
        aslant.train(STORED / "bars", file.parent, resume=True, device="cpu")


@pytest.mark.parametrize(
    "text, cause",
    [
        pytest.param("zoom = " + "[" * 100_000, "cannot be read as TOML", id="deep"),
        pytest.param("#" * 5_000_000, "over 4,000,000 characters", id="long"),
        ("epochs = inf", "epochs must be"),
        ("recipe = 'yolov4'\nwidth = 4\ndepth = 4", "500,000,000 is the most"),
    ],
)
def test_an_absurd_recipe_is_named(text, cause, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(AslantError, match=rf"mine\.toml: .*{cause}"):
        train(tmp_path / "run", recipe=tmp_path / "mine.toml", settings={})


def test_a_batch_beyond_any_memory_is_refused(tmp_path):
    with pytest.raises(OptionError, match="smaller --batch"):
        train(tmp_path / "run", settings=SMALL | {"batch": 4096, "crop": 4096})
    assert not list(tmp_path.iterdir())
