"""Label files past the limits are refused, and those that are only large are read."""

import json
import os
import zipfile

import numpy as np
import pytest
from helpers import seeds
from hypothesis import given, settings

import aslant
from aslant import geometry
from aslant.errors import LabelError
from aslant.labels.outlines import corners_of
from aslant.labels.reading import read_predictions

LINE = "0 0 10 0 10 5 0 5 ship 0\n"


def coco(records, name="ship", **image):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.jpg", **image}],
            "categories": [{"id": 1, "name": name}],
            "annotations": [
                {"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], **more} for more in records
            ],
        }
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (coco([], width=10**9, height=5), "no image is 1e\\+09 x 5 px"),
        (coco([], width=-3, height=5), "no image is -3 x 5 px"),
        (coco([], "x" * 1001), "over 1,000 characters"),
        (coco([], "\ud800"), "not valid Unicode"),
        (coco([{}, {"score": 1e300}]), "record 2: its numbers must be finite"),
        (coco([{"keypoints": [1, 1, 2] * 1001}]), "record 1: .*more than 1,000 keypoints"),
    ],
    ids=range(6),
)
def test_absurd_values(tmp_path, content, cause):
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(LabelError, match=f"a.json.*{cause}"):
        aslant.read_labels(tmp_path / "a.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    (tmp_path / "a.json").touch()
    os.truncate(tmp_path / "a.json", 3 << 30)
    with pytest.raises(LabelError, match=r"a\.json: is over 2 GB"):
        aslant.read_labels(tmp_path)


def test_a_zip_bomb_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in "abcdef":
            archive.writestr(f"Task1_{name}.txt", b"0 " * 250_000)
    with pytest.raises(LabelError, match=r"a\.zip: would unpack to 3 MB"):
        read_predictions(tmp_path / "a.zip")


def test_a_pile_of_boxes_is_not_compared_pair_by_pair(tmp_path):
    (tmp_path / "a.txt").write_text(LINE * 20_000)
    crowded, *duplicates = aslant.inspect(tmp_path).problems
    assert crowded.kind == "crowded"
    assert [problem.line for problem in duplicates] == list(range(2, 20_001))


def test_a_polygon_may_have_any_number_of_points(tmp_path):
    turns = np.linspace(0, 2 * np.pi, 100_000)
    points = (300 * np.cos(turns) + 100j * np.sin(turns)) * np.exp(0.5j) + 500 + 400j
    (tmp_path / "a.json").write_text(coco([{"segmentation": [points.view(float).tolist()]}]))
    assert aslant.read_labels(tmp_path).boxes[0] == pytest.approx([500, 400, 600, 200, 0.5], 1e-3)


@settings(max_examples=30)
@given(seeds)
def test_outlines_get_their_smallest_rectangles(seed):
    rng = np.random.default_rng(seed)
    counts = rng.choice([1, 2, 3, 5, 9, 40], 6)
    outlines = [rng.uniform(0, 50, (count, 2)) * rng.integers(0, 3, 2) + 1e6 for count in counts]
    boxes = geometry.from_corners(
        corners_of(np.concatenate(outlines), counts.cumsum() - counts, counts)
    )
    for box, outline in zip(boxes, outlines, strict=True):
        expected = geometry.from_corners(outline[None])[0]
        assert box[2] * box[3] == pytest.approx(expected[2] * expected[3], abs=1e-5)
        along = ((outline - box[:2]) @ [1, 1j]) * np.exp(-1j * box[4])
        assert (np.abs(np.c_[along.real, along.imag]) <= box[2:4] / 2 + 1e-6).all()
