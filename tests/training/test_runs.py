import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from drawing import TINY, bars, paint, write_bars, write_labels
from helpers import UTM, degrees, write_raster
from PIL import Image

import aslant
from aslant import geometry
from aslant.api.evaluating import chosen_split, try_model
from aslant.api.training_data import TrainingData
from aslant.card import PADDING, Card
from aslant.cli import main
from aslant.errors import LabelError, OptionError, OutputError, TrainingError
from aslant.evaluation.thresholds import best_thresholds
from aslant.imagery import ReadOptions
from aslant.models.storage import load_detector, read_tensors
from aslant.training import loop
from aslant.training.loading import Layout

QUICK = {"export": False, "report": False, "device": "cpu"}


def train(data, out, settings=(), **options):
    return aslant.train(
        data, out, **{"epochs": 2, **QUICK, **options}, settings=TINY | dict(settings)
    )


def weights(run):
    return read_tensors(run.folder / "model.safetensors")[0]


def test_drawn_data_is_learnt_with_its_heading(bar_run, bar_data, tmp_path):
    run, lines = bar_run
    unseen = write_bars(tmp_path, seed=1, test=16)
    scores = aslant.evaluate(unseen, run)
    assert scores.ap50 > 0.95 and scores.ap75 > 0.6 and scores.heading_accuracy > 0.9
    found = aslant.load(run).detect(unseen)
    assert aslant.load(run).path.suffix == ".onnx" and 60 <= len(found) <= 68
    assert run.card.directed == ("bar",)
    trial = try_model(
        aslant.load(run.folder / "model.safetensors"), chosen_split(bar_data, {}, "val")
    )
    assert run.card.thresholds == pytest.approx((best_thresholds(trial)["bar"],), abs=0.02)
    assert (run.card.data, run.card.terms) == ((bar_data.name,), "")
    assert "random weights" in "".join(lines) and "rotation any" in "".join(lines)
    rows = [json.loads(line) for line in (run.folder / "metrics.jsonl").read_text().splitlines()]
    assert rows[-2]["loss"] < rows[0]["loss"] / 2 and rows[-1]["ap50"] == run.scores.ap50


def test_a_heading_that_was_not_learnt_or_taught_is_not_given(bar_run, bar_data, tmp_path):
    shuffled = shutil.copytree(bar_data, tmp_path / "data")
    for number, file in enumerate(sorted(shuffled.rglob("*.txt"))):
        corners = np.loadtxt(file, usecols=range(8)).reshape(-1, 4, 2)
        write_labels(file, np.roll(corners, 2 * (number % 2), 1))
    for name, heading in (("shuffled", True), ("none", False)):
        run = train(shuffled, tmp_path / name, {"rate": 1e-4}, start=bar_run[0], heading=heading)
        assert run.scores.ap50 > 0.9 and run.card.directed == ()


def test_a_stopped_run_resumes_to_the_same_weights(bar_data, tmp_path):
    def interrupt(status):
        if status.step == 3:
            os.kill(os.getpid(), signal.SIGINT)

    unbroken, other = train(bar_data, tmp_path / "a"), train(bar_data, tmp_path / "b", seed=1)
    with pytest.raises(KeyboardInterrupt):
        train(bar_data, tmp_path / "c", watch=interrupt)
    assert not (tmp_path / "c/model.safetensors").exists()
    with pytest.raises(OutputError, match=r"exists already.*--resume"):
        train(bar_data, tmp_path / "c")
    with pytest.raises(OptionError, match="its own length"):
        train(bar_data, tmp_path / "c", resume=True, epochs=3)
    with pytest.raises(TrainingError, match="not the data"):
        train(write_bars(tmp_path / "new", seed=5), tmp_path / "c", resume=True)
    with (tmp_path / "c/metrics.jsonl").open("a") as file:
        file.write('{"step": 9, "loss": 1}\n{"step": 1')  # as a kill leaves it
    resumed = train(bar_data, tmp_path / "c", {"rotation": "auto"}, resume=True)
    assert all(map(torch.equal, weights(unbroken).values(), weights(resumed).values()))
    assert not all(map(torch.equal, weights(unbroken).values(), weights(other).values()))
    steps = [json.loads(row)["step"] for row in (tmp_path / "c/metrics.jsonl").open()]
    assert steps == sorted(steps) and steps[-1] == resumed.steps


def test_streaming_from_disk_trains_alike(bar_data, tmp_path, monkeypatch):
    resident = train(bar_data, tmp_path / "a")
    monkeypatch.setattr("aslant.api.training._MEMORY_FOR_TILES", 0)
    streamed = train(bar_data, tmp_path / "b")
    first = [
        json.loads((run.folder / "metrics.jsonl").open().readline()) for run in (resident, streamed)
    ]
    assert first[0]["loss"] == pytest.approx(first[1]["loss"], rel=0.02)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b"]


def test_a_time_budget_runs_the_whole_schedule(bar_data, tmp_path, monkeypatch):
    clock, seen = iter(range(10**6)), []
    monkeypatch.setattr(loop.time, "monotonic", lambda: next(clock) / 4)
    train(bar_data, tmp_path / "run", epochs=None, minutes=0.1, watch=seen.append)
    last = json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-2])
    assert seen[-1].progress == 1 and last["rate"] == 0 and 3 < last["seconds"] < 7.5


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(bar_data, tmp_path):
    with pytest.raises(TrainingError, match="not finite at step"):
        train(bar_data, tmp_path / "run", {"rate": 1e6}, epochs=20)
    state, _ = read_tensors(tmp_path / "run/checkpoint.safetensors")
    assert all(value.isfinite().all() for value in state.values())


@pytest.mark.parametrize("row", ["", "5 5 5 5 5 30 5 30 bar 0", "5 5 30 5 30 30 5 30 bar 1"])
@pytest.mark.filterwarnings("ignore::aslant.AslantWarning")
def test_data_without_usable_labels_stops_before_any_file_is_made(row, tmp_path):
    for file in write_bars(tmp_path / "data", train=3).rglob("*.txt"):
        file.write_text(row)
    with pytest.raises(LabelError, match=r"data: .*no (labels to train on|objects)"):
        train(tmp_path / "data", tmp_path / "run", format="dota")
    assert not (tmp_path / "run").exists()


def layout_of(folder, **options):
    objects = TrainingData.read(folder, options).train.objects
    return Layout.of(objects, Card("t", objects.classes, (0,)))


def test_a_box_without_width_is_reported_and_dropped(tmp_path):
    with (write_bars(tmp_path, train=2, val=1) / "train/train0.txt").open("a") as file:
        file.write("5 5 5 5 5 30 5 30 bar 0\n")
    with pytest.warns(aslant.AslantWarning, match=r"train0.txt, line 5: .*no area"):
        assert len(layout_of(tmp_path).labels.boxes) == 8


def test_labels_follow_pixels_that_are_not_square():
    corners = geometry.to_corners(degrees((100, 100, 100, 20, 45)))
    assert np.degrees(geometry.from_corners(corners * [2, 1])[0, 4]) == pytest.approx(
        26.565, abs=1e-3
    )


def test_test_is_never_used_and_splits_can_be_joined(tmp_path):
    write_bars(tmp_path / "a", train=20, test=4)
    for image in (tmp_path / "a/test").glob("*.png"):
        image.write_bytes(b"reading this would fail")
    data = TrainingData.read(tmp_path / "a", {})
    names = [{image.name for image in side.objects.images} for side in (data.train, data.val)]
    assert (len(names[0]), len(names[1])) == (18, 2) and names[0].isdisjoint(names[1])
    with pytest.raises(OptionError, match="test is kept out"):
        TrainingData.read(tmp_path / "a", {"splits": "train,test"})
    joined = TrainingData.read(write_bars(tmp_path / "b", train=5, val=3), {"splits": "train,val"})
    assert joined.val is None and len(joined.train.objects.images) == 8


def test_only_the_labelled_area_of_a_scene_is_seen(tmp_path):
    pixels, corners = bars(np.random.default_rng(0), 256)
    write_raster(tmp_path / "scene.tif", pixels, **UTM)
    write_labels(tmp_path / "scene.txt", corners[corners[:, 0, 0] < 128])
    triangle = np.array([(0, 0), (128, 0), (128, 256)])
    area = shapely.Polygon(np.c_[UTM["transform"] @ tuple(triangle.T)])
    with pytest.warns(aslant.AslantWarning):
        layout = layout_of(tmp_path, area=area)
    tiles, _ = layout.decode(Card("t", ("bar",), (0,)), ReadOptions(), 1e9, None)
    assert tiles.sizes.tolist() == [[128, 256]] and (tiles[0][200:, :90] == PADDING).all()
    assert (tiles[0][:90, 64:] == pixels[:90, 64:128]).all()


def test_five_bands_of_sixteen_bits_start_from_aerial_and_take_on_its_terms(tmp_path):
    rng, lines = np.random.default_rng(0), []
    for split in ("train", "val"):
        (tmp_path / split).mkdir()
        pixels, corners = bars(rng)
        write_raster(
            tmp_path / split / f"{split}0.tif", pixels[..., [0, 1, 2, 0, 1]] * np.uint16(16), **UTM
        )
        write_labels(tmp_path / split / f"{split}0.txt", corners, "ship")
    options = {"epochs": 1, "settings": {"batch": 2, "rate": 1e-8}, "log": lines.append}
    run = aslant.train(tmp_path, tmp_path / "run", **options, **QUICK)
    assert len(run.card.bands) == 5 and "stretch" in run.card.trained_on
    assert run.card.resolution[1] == pytest.approx(0.25, abs=0.01)
    assert "non-commercial" in run.card.terms and run.card.data[0].startswith("DOTA")
    assert any("non-commercial" in line and "--from scratch" in line for line in lines)
    new, old = load_detector(run.folder / "model.safetensors"), aslant.load(device="cpu").path
    old = load_detector(old.with_suffix(".safetensors")).network
    stems = [net.backbone.stem.conv.weight.sum(1) for net in (new.network, old)]
    assert torch.allclose(*stems, atol=1e-4)
    assert torch.allclose(new.network.classes3.out.weight[0], old.classes3.out.weight[1], atol=1e-4)
    aslant.load(run, "cpu").detect(tmp_path / "val/val0.tif")


def test_head_only_leaves_the_rest_as_it_was(bar_run, bar_data, tmp_path):
    options = {"start": bar_run[0], "epochs": 1, "settings": {"focus": [(30, 60)], "batch": 2}}
    before, after = (
        weights(bar_run[0]),
        weights(aslant.train(bar_data, tmp_path / "r", **options, **QUICK)),
    )
    changed = {name[:5] for name in before if not torch.allclose(before[name], after[name])}
    assert changed == {"boxes"}


def test_two_processes_train_one_model(bar_data, tmp_path):
    (tmp_path / "job.py").write_text(
        "import os, torch, aslant\n"
        "from aslant.training.learner import Learner\n"
        "learn = Learner.learn\n"
        "def noted(self, images, *rest):\n"
        "    parts = learn(self, images, *rest)\n"
        "    state = [images.sum(), *self._network.parameters()]\n"
        "    torch.save(state, os.environ['RANK'])\n"
        "    return parts\n"
        "Learner.learn = noted\n"
        f"aslant.train({str(bar_data)!r}, 'run', epochs=4, settings={TINY}, **{QUICK})\n"
    )
    launch = "-m torch.distributed.run --nproc-per-node 2 --rdzv-backend c10d --rdzv-endpoint"
    command = [
        sys.executable,
        *launch.split(),
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
        "job.py",
    ]
    subprocess.run(
        command,
        cwd=tmp_path,
        check=True,
        timeout=200,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None,
    )
    (seen_a, *a), (seen_b, *b) = (torch.load(tmp_path / rank) for rank in "01")
    assert seen_a != seen_b and all(map(torch.equal, a, b))
    assert json.loads((tmp_path / "run/run.json").read_text())["steps"] == 11
    assert aslant.load(tmp_path / "run", "cpu").classes == ("bar",)


def test_the_trainer_imports_no_reader_or_runtime():
    script = (
        "import sys; sys.modules.update(rasterio=None, openvino=None, shapely=None, pyogrio=None);"
        "import aslant.training.loop, aslant.training.recipes, aslant.training.starting"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_captured_step_learns(bar_data, tmp_path):
    assert train(bar_data, tmp_path / "run", epochs=50, device="cuda").scores.ap50 > 0.95


@pytest.mark.slow
def test_very_long_objects_are_learnt_with_default_settings(tmp_path):
    rng = np.random.default_rng(0)
    for split, count in (("train", 12), ("val", 6)):
        (tmp_path / split).mkdir()
        for number in range(count):
            corners = geometry.to_corners(
                [[*rng.uniform(650, 850, 2), 1200, 40, rng.uniform(0, 7)]]
            )
            Image.fromarray(paint(rng, (1500, 1500), corners)).save(
                tmp_path / split / f"{number}.bmp"
            )
            write_labels(tmp_path / split / f"{number}.txt", corners)
    # At 30 to 1, a hit needs the angle within 2.5 degrees.
    assert aslant.train(tmp_path, tmp_path / "run", epochs=100, **QUICK).scores.ap50 > 0.6


@pytest.mark.slow
def test_the_report_names_withheld_angles_and_its_command_repairs_them(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for split, count in (("train", 60), ("val", 150)):
        (tmp_path / "data" / split).mkdir(parents=True)
        for number in range(count):
            corners = bars(rng)[1]
            angles = np.degrees(geometry.from_corners(corners)[:, 4])
            corners = corners[(split == "val") | (angles < 15) | (angles > 75)]
            stem = tmp_path / "data" / split / f"{split}{number}"
            Image.fromarray(paint(rng, (128, 128), corners)).save(f"{stem}.png")
            write_labels(stem.with_suffix(".txt"), corners)
    settings, lines = {"rotation": "none", "mirror": "no"}, []
    run = train(
        tmp_path / "data", tmp_path / "run", settings, epochs=25, report=True, log=lines.append
    )
    command = shlex.split(next(line for line in lines if "--focus" in line))
    low, high = map(float, command[-1].removeprefix("--focus=").split(":"))
    assert 10 <= low < 45 < high <= 80
    with pytest.raises(SystemExit, match="0"):
        main([*command[command.index("train") :], "--epochs", "20"])
    repaired = aslant.evaluate(tmp_path / "data", tmp_path / "run-repaired")
    with capsys.disabled():
        print(
            low, high, run.scores.ap75, repaired.ap75, run.scores.angle_error, repaired.angle_error
        )
    assert repaired.ap75 > run.scores.ap75 + 0.03 and repaired.angle_error < run.scores.angle_error


def test_keypoints_are_learnt_and_placed_through_windows(bar_run, bar_data, tmp_path):
    labels = aslant.read_labels(bar_data)
    labels = replace(labels, keypoints=labels.corners[:, :2].mean(1, keepdims=True))
    run = train(labels, tmp_path / "run", start=bar_run[0], epochs=15)
    pixels, corners = bars(np.random.default_rng(3), 256)
    found = aslant.load(run, "cpu").detect(pixels, window=128, overlap=64)
    noses = corners[geometry.iou(found.boxes, geometry.from_corners(corners)).argmax(1), :2].mean(1)
    assert len(found) >= 15 and np.median(np.hypot(*(found.keypoints[:, 0] - noses).T)) < 6


def test_tiles_from_convert_train_inside_their_own_folder(tmp_path):
    write_bars(tmp_path / "scenes", train=10)
    aslant.convert(tmp_path / "scenes", tmp_path / "tiles", "dota", tile=96, overlap=64)
    first = train(tmp_path / "tiles", tmp_path / "tiles/run", epochs=0.5, report=True)
    again = train(tmp_path / "tiles", tmp_path / "tiles/run", epochs=0.5, resume=True)
    assert first.scores.images == 4 and again.scores == first.scores


def test_labels_that_all_lie_to_one_side_are_followed(bar_run, bar_data, tmp_path):
    labels = aslant.read_labels(bar_data)
    labels = replace(labels, corners=labels.corners + np.array([2, 0]))
    run = train(labels, tmp_path / "run", {"rate": 1e-5}, start=bar_run[0], epochs=0.2)
    assert np.subtract(run.card.shift, bar_run[0].card.shift) == pytest.approx((2, 0), abs=0.5)
    pixels, corners = bars(np.random.default_rng(3), 256)
    found = aslant.load(run, "cpu").detect(pixels).boxes[:, :2]
    assert found.mean(0) - corners.mean((0, 1)) == pytest.approx((2, 0), abs=0.6)
