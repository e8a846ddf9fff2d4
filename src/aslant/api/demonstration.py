"""A first run that needs no imagery."""

from pathlib import Path

from aslant.api.detections import Detections
from aslant.api.model import load
from aslant.files import PathLike
from aslant.reports.demo_scene import write_scene

SCENE, LAYER, PICTURE = "drawn-scene.tif", "drawn-scene.geojson", "drawn-scene-detections.png"


def demo(folder: PathLike = "aslant-demo") -> Detections:
    """Draws a georeferenced harbour into `folder`, and runs the bundled model on that drawing."""
    folder = Path(folder)
    write_scene(folder / SCENE)
    found = load("aerial", "cpu").detect(folder / SCENE)
    found.save(folder / LAYER)
    found.save_preview(folder / PICTURE)
    return found
