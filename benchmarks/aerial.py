"""The bundled model on dota-tiles/val, and on the vehicles that DOTA leaves out of it.

python benchmarks/aerial.py DATA [MODEL]
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from build_aerial import labels_with_extra_vehicles

import aslant
from aslant.detection.settings import RANKING_SCORE
from aslant.evaluation import Protocol, score
from aslant.evaluation.matching import align, best_matches
from aslant.evaluation.precision import outcomes

VEHICLES = ("small-vehicle", "large-vehicle")
COMMON = ("plane", "ship", "storage-tank", "tennis-court", "harbor")


def as_one_class(objects):
    vehicles = objects[np.isin(objects.names, VEHICLES)]
    return replace(vehicles, labels=vehicles.labels * 0, classes=("vehicle",))


def main(data, name="aerial"):
    truth, extra = labels_with_extra_vehicles(Path(data), "val")
    model = aslant.load(name)
    found = model.detect([image.path for image in truth.images], score=RANKING_SCORE).objects
    for title, labels in (("DOTA's labels", truth[~extra]), ("both sets", truth)):
        scores = score(found, labels, Protocol(), name)
        print(f"{title}: {100 * scores.ap50:.1f} / {100 * scores.ap75:.1f} / {100 * scores.ap:.1f}")
    for label, row in scores.classes.items():
        heading = "" if row.heading_accuracy is None else f"{100 * row.heading_accuracy:6.1f}"
        print(f"  {label:20}{row.labels:7,}{100 * row.ap50:6.1f}{100 * row.ap:6.1f}{heading}")
    rare = [label for label in scores.classes if label not in (*COMMON, *VEHICLES)]
    for title, group in (("five common classes", COMMON), ("rare classes", rare)):
        print(f"{title}: AP50 {100 * np.mean([scores.classes[k].ap50 for k in group]):.1f}")

    shown = found[found.scores >= np.array(model.card.thresholds)[found.labels]]
    cars, extra = as_one_class(truth), extra[np.isin(truth.names, VEHICLES)]
    shown = align(as_one_class(shown), cars, name)
    best, iou = best_matches(shown[np.argsort(-shown.scores)], cars, upright=False)
    hits, reaches = outcomes(best, iou, 0.3)
    counted, wanted = ~(reaches & cars.difficult[best]), extra & ~cars.difficult
    print(f"extra vehicles found at IoU 0.3: {wanted[best[hits]].sum() / wanted.sum():.1%}")
    print(f"precision against both sets: {counted[hits].sum() / counted.sum():.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
