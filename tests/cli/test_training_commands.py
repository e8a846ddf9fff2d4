import json

import pytest
from drawing import TINY

SETTINGS = [word for name, value in TINY.items() for word in ("--set", f"{name}={value}")]


def test_train_prints_its_choices_and_passes_its_options_on(
    aslant, bar_data, tmp_path, monkeypatch
):
    monkeypatch.setattr("aslant.api.finishing.Finisher._leave_graph", lambda *_: None)
    options = "--epochs", 1, "--rotation", "half", "--terms", "CC0", "--train-images", 6
    run = aslant("train", bar_data, "-o", "run", *SETTINGS, *options)
    assert run.code == 0 and "6 images, 24 objects: bar" in run.out and "rotation half" in run.out
    assert json.loads((tmp_path / "run/run.json").read_text())["card"]["terms"] == "CC0"
    assert "AP50" in run.out and (tmp_path / "run/report.html").exists()


@pytest.mark.parametrize(
    "options, cause",
    [
        (["--minutes", 1, "--epochs", 1], "not both"),
        (["--recipe", "yolo"], "choose from default"),
        (["--recipe", "gone.toml"], "gone.toml: cannot be read"),
        (["--from", "gone.safetensors"], "gone.safetensors: no such file"),
        (["--from", "aerial", "--recipe", "yolov4", "--set", "width=0.1"], "do not fit"),
        (["--from", "scratch", "--set", "head_only=true"], "need a trained model"),
        (["--focus", "30"], "such as 30:60"),
        (["--resume"], "no run to resume"),
        (["--device", "tpu"], "unknown device"),
    ],
)
def test_a_bad_option_gets_one_line_and_leaves_nothing(aslant, bar_data, tmp_path, options, cause):
    run = aslant("train", bar_data, "-o", "run", *options)
    assert run.code == 1 and cause in run.err and run.err.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_anchors_can_be_pasted_into_a_setting(aslant, bar_data):
    rows = aslant("anchors", bar_data, "--count", 3).out.splitlines()[1:]
    assert [row.split()[0] for row in rows] == ["kmeans++", "kmeans", "stock"]
    assert len(json.loads(rows[0].split()[2])) == 3
