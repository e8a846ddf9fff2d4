"""IoU and NMS against powerboxes, OpenCV and torchvision: python benchmarks/geometry.py"""

from functools import partial

import cv2
import numpy as np
import powerboxes
import torch
from common import best_times, report
from torchvision.ops import box_iou

from aslant import geometry

rng = np.random.default_rng(0)
QUADRATIC_LIMIT = 20_000  # beyond this, peers without an index take minutes or gigabytes


def scattered(count, side):
    centres, sides = rng.uniform(0, side, (count, 2)), rng.uniform([20, 8], [60, 20], (count, 2))
    return np.c_[centres, sides, rng.uniform(-1.57, 1.57, count)]


def candidates(count, per_object):
    """Jittered copies of objects, at about 250 objects a megapixel."""
    objects = scattered(count // per_object, 64 * (count / per_object) ** 0.5)
    boxes = np.repeat(objects, per_object, 0) + rng.normal(0, [1, 1, 1, 0.5, 0.03], (count, 5))
    return rng.permutation(boxes)


def in_degrees(boxes):
    return boxes * [1, 1, 1, 1, 180 / np.pi]


def iou_peers(a, b):
    tensors = (torch.tensor(geometry.to_convention(x, "torchvision")).float() for x in (a, b))
    a, b = in_degrees(a), in_degrees(b)
    peers = {
        "powerboxes": partial(powerboxes.rotated_iou_distance, a, b),
        "powerboxes parallel": partial(powerboxes.parallel_rotated_iou_distance, a, b),
    }
    if len(a) <= 5_000:
        peers["torchvision"] = partial(box_iou, *tensors, fmt="cxcywhr")
    return peers


def time_iou():
    for title, side in (("all overlapping", 8), ("scattered", 2000)):
        a, b = scattered(1000, side), scattered(1000, side)
        jobs = {"aslant": partial(geometry.iou, a, b), **iou_peers(a, b)}
        report(f"dense IoU 1000 x 1000, {title}", best_times(jobs, 20))
    for count in (2_000, 20_000, 200_000, 1_000_000):
        a, b = (scattered(count, 64 * count**0.5) for _ in range(2))
        peers = iou_peers(a, b) if count <= QUADRATIC_LIMIT else {}
        jobs = {"aslant": partial(geometry.sparse_iou, a, b), **peers}
        report(f"sparse IoU {count:,} x {count:,}", best_times(jobs, 10))


def block(count, per_object, corner):
    """powerboxes 0.3.1 panics on a rare box, so a block that has one is drawn again."""
    while True:
        boxes, scores = (
            candidates(count, per_object) + np.r_[corner, 0, 0, 0],
            rng.uniform(0.1, 1, count),
        )
        try:
            powerboxes.rtree_rotated_nms(in_degrees(boxes), scores, 0.3, 0)
            return np.c_[boxes, scores]
        except BaseException as error:
            if type(error).__name__ != "PanicException":
                raise


def time_one_nms(count, per_object):
    size = min(count, 10_000)
    pitch = 64 * (size / per_object) ** 0.5 + 80
    blocks = [
        block(size, per_object, np.multiply(divmod(k, 10), pitch)) for k in range(count // size)
    ]
    rows = rng.permutation(np.concatenate(blocks))
    boxes, scores = rows[:, :5].copy(), rows[:, 5].copy()
    theirs = in_degrees(boxes)
    jobs = {
        "aslant": partial(geometry.nms, boxes, scores, 0.3),
        "powerboxes R-tree": partial(powerboxes.rtree_rotated_nms, theirs, scores, 0.3, 0),
    }
    if count <= QUADRATIC_LIMIT:
        rectangles = [((x, y), (w, h), angle) for x, y, w, h, angle in theirs.tolist()]
        jobs["OpenCV"] = partial(cv2.dnn.NMSBoxesRotated, rectangles, scores, 0, 0.3)
        jobs["powerboxes"] = partial(powerboxes.rotated_nms, theirs, scores, 0.3, 0)
    report(f"NMS {count:,} boxes, {per_object} an object", best_times(jobs, 10))


def time_nms():
    for per_object in (10, 1):
        for count in (2_000, 20_000, 200_000, 1_000_000):
            time_one_nms(count, per_object)


if __name__ == "__main__":
    time_iou()
    time_nms()
