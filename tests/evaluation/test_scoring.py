from dataclasses import replace

import numpy as np
import pytest
from helpers import degrees, random_boxes, seeds, shapely_iou
from hypothesis import given, settings
from PIL import Image as Picture

import aslant
from aslant import AslantWarning, geometry
from aslant.errors import LabelError
from aslant.evaluation import Protocol, Trial, score
from aslant.evaluation.mistakes import Mistakes
from aslant.imagery import Image
from aslant.objects import Objects

IMAGES = [Image("a"), Image("b")]
BOX, FAR = (100, 100, 40, 20, 0), (500, 500, 40, 20, 0)


def objects(*boxes, **columns):
    """Scores fall in the order given."""
    columns = {"scores": -np.arange(len(boxes)), **columns}
    return Objects.of(geometry.to_corners(degrees(*boxes)), 0, ["ship"], IMAGES, **columns)


def scored(found, truth, **protocol):
    return score(found, truth, Protocol(**protocol), "predictions")


@pytest.mark.parametrize("protocol", [{}, {"eleven_points": True}, {"task": 2}])
def test_a_perfect_curve(protocol):
    scores = scored(objects(BOX, FAR), objects(BOX, FAR), **protocol)
    assert (scores.ap50, scores.ap75, scores.ap) == (1, 1, 1)


def test_iou_must_be_strictly_above_the_threshold():
    assert scored(objects((116, 100, 40, 20, 0)), objects(BOX)).ap50 == 0
    assert scored(objects((100, 100, 20, 20, 0)), objects(BOX)).ap50 == 0  # exactly 0.5


def test_task_2_adds_a_pixel():
    assert scored(objects((100, 100, 20, 20, 0)), objects(BOX), task=2).ap50 == 1  # 21 / 41


def test_iou_is_on_the_raw_quadrilateral():
    kite = Objects.of([[80, 90], [120, 90], [120, 110], [110, 102]], 0, ["ship"], IMAGES)
    assert scored(objects(BOX), kite).ap50 == 0


def test_a_detection_takes_its_best_label_even_if_that_is_taken():
    truth = objects(BOX, (104, 100, 40, 20, 0))
    assert scored(objects(BOX, (101, 100, 40, 20, 0)), truth).ap50 == 0.5


def test_difficult_labels_are_ignored_with_their_detections():
    assert scored(objects(FAR, FAR, BOX), objects(BOX, FAR, difficulty=[0, 1])).ap50 == 1


def test_a_background_image_counts_false_alarms():
    assert scored(objects(BOX, BOX, image_ids=[1, 0]), objects(BOX)).ap50 == 0.5


def test_sizes_angles_and_headings():
    truth = objects((100, 100, 30, 10, 89), (500, 500, 200, 200, 0), headings=[1.55, 0])
    found = objects((100, 100, 30, 10, -89), (500, 500, 199, 200, 4), headings=[-1.55, 0.1])
    scores = scored(found, truth)
    assert (scores.angle_error, scores.heading_accuracy) == pytest.approx((3, 0.5))
    by_size = {name: (size.ap50, size.heading_accuracy) for name, size in scores.sizes.items()}
    assert by_size == {"small": (1, 0), "large": (1, 1)}


def plain_ap(found, truth, threshold, eleven_points):
    """The protocol, one detection at a time."""
    ious = shapely_iou(found.corners, truth.corners) * (found.image_ids[:, None] == truth.image_ids)
    taken, hits = set(), []
    for row in ious[np.argsort(-found.scores)]:
        if row.max() <= threshold:
            hits.append(0)
        elif not truth.difficult[row.argmax()]:
            hits.append(row.argmax() not in taken)
            taken.add(row.argmax())
    recall, precision = (
        np.cumsum(hits) / (~truth.difficult).sum(),
        np.cumsum(hits) / np.arange(1, len(hits) + 1),
    )
    levels = np.arange(0, 1.1, 0.1) if eleven_points else recall[np.flatnonzero(hits)]
    best = [precision[recall >= level].max(initial=0) for level in levels]
    return sum(best) / (11 if eleven_points else (~truth.difficult).sum())


@settings(max_examples=30)
@given(seeds)
def test_agrees_with_the_plain_protocol(seed):
    rng = np.random.default_rng(seed)
    corners, ids = geometry.to_corners(random_boxes(rng, 30, 150, (15, 50))), rng.integers(0, 2, 30)
    picks = rng.integers(0, 30, 80)
    truth = Objects.of(
        corners + rng.normal(0, 1, corners.shape),
        0,
        ["a"],
        IMAGES,
        image_ids=ids,
        difficulty=np.arange(30) < 5,
    )
    guesses = corners[picks] + rng.uniform(-4, 4, (80, 4, 2))
    found = Objects.of(guesses, 0, ["a"], IMAGES, image_ids=ids[picks], scores=rng.random(80))
    for eleven_points in (False, True):
        expected = [plain_ap(found, truth, t / 100, eleven_points) for t in range(50, 100, 5)]
        scores = scored(found, truth, eleven_points=eleven_points)
        assert (scores.ap50, scores.ap75, scores.ap) == pytest.approx(
            (expected[0], expected[5], np.mean(expected))
        )


def test_mismatched_names_are_not_scored_as_zero_in_silence():
    corners = geometry.to_corners(degrees(BOX, BOX))
    with pytest.raises(LabelError, match="names no labelled image"):
        scored(Objects.of(corners, 0, ["ship"], [Image("c")]), objects(BOX))
    with pytest.raises(LabelError, match="none of the labels' classes"):
        scored(Objects.of(corners, 0, ["boat"], IMAGES), objects(BOX))
    partly = Objects.of(
        corners, 0, ["ship"], [Image("a.png"), Image("c")], image_ids=[0, 1], scores=1
    )
    with pytest.warns(AslantWarning, match="unlabelled images"):
        assert scored(partly, objects(BOX)).ap50 == 1


def test_labels_are_checked_against_the_exif_orientation(tmp_path, model, drawn):
    exif = Picture.Exif()
    exif[0x0112] = 6
    Picture.fromarray(drawn).transpose(Picture.Transpose.ROTATE_90).save(
        tmp_path / "a.JPG", exif=exif, quality=95
    )
    model.detect(drawn).save(tmp_path / "a.txt")
    assert aslant.evaluate(tmp_path, model).ap50 == 1
    model.detect(np.rot90(drawn)).save(tmp_path / "a.txt")  # labels made on the stored pixels
    with pytest.warns(AslantWarning, match="a.txt, line .*wholly outside"):
        aslant.evaluate(tmp_path, model)


def test_the_bundled_model_keeps_its_accuracy(model, data):
    scores = aslant.evaluate(data / "dota-tiles", model, split="val")
    # The vehicles that DOTA leaves out count as false alarms here.
    assert scores["ap50"] >= 0.625 and scores["ap75"] >= 0.335 and scores["ap"] >= 0.332
    assert scores.classes["ship"].heading_accuracy > 0.9


def test_the_error_at_the_wrap_is_over_steep_labels_only():
    truth = objects((100, 100, 30, 10, 89), (500, 500, 30, 10, 70))
    found = objects((100, 100, 30, 10, -89), (500, 500, 30, 10, 76))
    assert scored(found, truth).wrap_angle_error == pytest.approx(2)
    assert scored(found[1], truth[1]).wrap_angle_error is None


def test_keypoint_error_is_a_share_of_the_long_side_over_marked_points():
    truth = replace(objects(BOX), keypoints=np.array([[[90, 100], [110, 100], [np.nan] * 2]]))
    found = replace(objects(BOX), keypoints=np.array([[[93.0, 104], [110, 103], [0, 0]]]))
    assert scored(found, truth).keypoint_error == pytest.approx(4 / 40)
    assert scored(objects(BOX), truth).keypoint_error is None
    assert scored(objects(BOX), objects(BOX)).keypoint_error is None


def test_confusion_counts_each_label_and_reported_prediction_once():
    places = [(100 * n, 100, 40, 20, 0) for n in range(1, 6)]
    classes = {"classes": ("ship", "car")}
    truth = replace(objects(*places[:4], difficulty=[0, 0, 0, 1]), **classes)
    # A hit, its duplicate, a wrong class, one too faint, one on a difficult label, and a stray.
    found = objects(places[0], *places, scores=[0.9, 0.8, 0.9, 0.1, 0.9, 0.9])
    found = replace(found, labels=np.array([0, 0, 1, 0, 0, 1]), **classes)
    mistakes = Mistakes(Trial("model", found, truth).matches(False), [0.5, 0.5])
    assert mistakes.confusion.tolist() == [[1, 1, 1], [0, 0, 0], [1, 1, 0]]
