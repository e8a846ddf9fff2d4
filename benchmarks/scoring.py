"""The scorer against the DOTA devkit, for agreement and speed: python benchmarks/scoring.py"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

from common import best_times, data_folder, report
from dotadevkit.evaluate import task1, task2

import aslant


def upright_labels(path, version):
    """Stands in for the Task 2 label reader of dotadevkit 1.3, which fails on ten-line files."""
    labels = task1.parse_gt(path, version)
    for label in labels:
        xs, ys = label["bbox"][::2], label["bbox"][1::2]
        label["bbox"] = [min(xs), min(ys), max(xs), max(ys)]
    return labels


task2.parse_gt = upright_labels


def devkit(task, results, labels, classes, eleven_points=False, threshold=0.5):
    listing = results / "images.lst"
    listing.write_text("".join(f"{path.stem}\n" for path in sorted(labels.iterdir())))
    voc_eval = (task1, task2)[task - 1].voc_eval
    files = f"{results}/Task{task}_{{}}.txt", f"{labels}/{{}}.txt", listing
    with contextlib.redirect_stdout(io.StringIO()):
        return [voc_eval(*files, name, threshold, eleven_points)[2] for name in classes]


def main(folder):
    model = aslant.load("aerial", "cpu")
    for name in ("dota-scenes", "dota-tiles/val", "dota-tiles/train"):
        data, worst = data_folder() / name, 0
        found = model.detect(data / "images", score=0.005)
        for task in (2, 1):
            results = folder / f"{data.name}-{task}"
            found.save(results, f"task{task}")
            ours = partial(aslant.evaluate, data, predictions=results, task=task)
            for eleven_points in (False, True):
                classes = ours(eleven_points=eleven_points).classes
                theirs = partial(devkit, task, results, data / "labelTxt", classes, eleven_points)
                for scores, ap50, ap75 in zip(
                    classes.values(), theirs(0.5), theirs(0.75), strict=True
                ):
                    worst = max(worst, abs(scores.ap50 - ap50), abs(scores.ap75 - ap75))
        print(f"{name}: {len(found):,} predictions; AP differs by at most {worst:.1e}")
        jobs = {
            "aslant": ours,
            "devkit, AP50 alone": theirs,
            "devkit, all ten thresholds": lambda run=theirs: [
                run(t / 100) for t in range(50, 100, 5)
            ],
        }
        report(f"{name}, Task 1, from files", best_times(jobs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
