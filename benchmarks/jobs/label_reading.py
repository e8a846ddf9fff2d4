"""Reading every label format: `aslant inspect`, and `read_labels` beside the peers' loaders."""

from functools import partial

from jobs import Job
from jobs.label_sets import SIZES, pictures, scene


def reading(data):
    from aslant import read_labels

    return partial(read_labels, data)


def inspecting(data):
    from aslant import inspect

    return partial(inspect, data)


def devkit(data):
    from dotadevkit.misc.dota_utils import parse_dota_poly

    return lambda: [parse_dota_poly(file) for file in data.rglob("*.txt")]


def supervision(loader, *parts, **options):
    """It keeps only the upright box, except from YOLO."""

    def contender(data):
        from supervision import DetectionDataset

        paths = (str(data / part) for part in parts)
        return partial(getattr(DetectionDataset, loader), *paths, **options)

    return {"supervision": contender}


def geopandas(data):
    """With Arrow, its fastest way. The shapes stay on the map, where Aslant's go into pixels."""
    import pyogrio  # noqa: F401 (or its import would count as reading)
    from geopandas import read_file

    file = next(f for f in data.iterdir() if f.suffix in (".geojson", ".gpkg", ".shp"))
    return partial(read_file, file, use_arrow=True)


def reading_maps(data):
    import pyogrio  # noqa: F401 (as for the peer)

    return reading(data)


def job(name, make, format, peers=None, call=reading):
    return Job(name, "inspect {}", call, partial(make, format), SIZES, "objects", peers or {})


ON_PICTURES = {
    "dota": {"dotadevkit": devkit},
    "yolo": supervision("from_yolo", "images", "labels", "data.yaml", is_obb=True),
    "voc": supervision("from_pascal_voc", "images", "labels"),
    "cvat": {},
    "label-studio": {},
    "x-anylabeling": {},  # supervision's LabelMe reader passes over rotated boxes
    "icdar": {},
    "td500": {},
    "csv": {},
}
JOBS = [
    *(job(f"read {format}", pictures, format, peers) for format, peers in ON_PICTURES.items()),
    *(
        job(f"read {format}", scene, format, {"GeoPandas": geopandas}, reading_maps)
        for format in ("geojson", "gpkg", "shp")
    ),
    # Boxes, since supervision draws a mask for every polygon and runs out of memory.
    job("read coco", pictures, "coco-boxes", supervision("from_coco", "images", "labels.json")),
    job("read coco, one scene", scene, "coco"),
    job("inspect dota, one scene", scene, "dota", call=inspecting),
]
