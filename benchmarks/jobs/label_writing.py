"""Every writer, and tiling.

Formats for labelling and training are timed as `convert` from DOTA text on many pictures. For
tables and result files, the call is the writer alone, on one scene's detections, as in `detect`.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

from jobs import Job
from jobs.label_sets import SIZES, TABLES, pictures, real_scenes, scene


def converting(out, to, **options):
    def contender(data):
        from aslant import convert

        return partial(convert, data, out, to, **options)

    return contender


def detections(data):
    import numpy as np
    import pyarrow.parquet  # noqa: F401 (imports are start-up, for the peer too)
    import pyogrio  # noqa: F401

    from aslant import read_labels
    from aslant.imagery.headers import describe

    labels = read_labels(data, heading=True)
    scores = np.random.default_rng(0).uniform(0.25, 1, len(labels))
    return replace(labels, scores=scores, images=(describe(data / "scene.tif"),))


def saving(out, to):
    def contender(data):
        from aslant.labels.writing import Output

        return partial(Output(Path(out), to).save, detections(data))

    return contender


def geopandas(format, data):
    """The same fields, but measured on the grid, where Aslant measures on the ellipsoid."""
    import numpy as np
    import shapely
    from geopandas import GeoDataFrame

    found = detections(data)
    place = found.images[0].georeference

    def write():
        corners = place.to_map(found.corners)
        across, along = corners[:, 1] - corners[:, 0], corners[:, 0] - corners[:, 3]
        fields = {"image": "scene", "class": found.names, "score": found.scores}
        fields |= {"heading": found.headings, "bearing_deg": np.degrees(np.arctan2(*along.T))}
        fields |= {"length_m": np.hypot(*along.T), "width_m": np.hypot(*across.T)}
        frame = GeoDataFrame(fields, geometry=shapely.polygons(corners), crs=place.crs)
        if format == "parquet":
            frame.to_parquet("out.parquet", compression="zstd", write_covering_bbox=True)
        elif format == "csv":
            frame.to_csv("out.csv")
        else:
            frame = frame.to_crs(4326) if format == "geojson" else frame
            frame.to_file(f"out.{format}", use_arrow=True)

    return write


def ultralytics(data):
    """It leaves the images where they are, and Aslant copies them."""
    from ultralytics.data.converter import convert_dota_to_yolo_obb

    for folder in ("images/val", "labels"):
        Path(folder).mkdir(parents=True)
    Path("images/train").symlink_to(data / "images")
    Path("labels/train_original").symlink_to(data / "labelTxt")
    return partial(convert_dota_to_yolo_obb, ".")


def devkit(data):
    from dotadevkit.ops.CocoConvert import DOTA2COCO

    return partial(DOTA2COCO, data, "out.json")


def split_dota(data):
    from ultralytics.data.split_dota import split_trainval

    return partial(split_trainval, data, "out")


def job(name, make, out, to, call, peers):
    command = f"convert {{}} {out} --to {to}"
    return Job(name, command, call(out, to), partial(make, "dota"), SIZES, "objects", peers)


FOR_LABELLING = {
    "dota": ("out", {}),
    "yolo": ("out", {"Ultralytics": ultralytics}),
    "coco": ("out.json", {"dotadevkit": devkit}),
    "cvat": ("out.xml", {}),
    "label-studio": ("out.json", {}),
    "x-anylabeling": ("out", {}),
}
JOBS = [
    *(
        job(f"write {to}", pictures, out, to, converting, peers)
        for to, (out, peers) in FOR_LABELLING.items()
    ),
    *(
        job(f"write {to}", scene, f"out.{to}", to, saving, {"GeoPandas": partial(geopandas, to)})
        for to in TABLES
    ),
    job("write task1", scene, "out.zip", "task1", saving, {}),
    Job(
        "tile",
        "convert {} out --to yolo --tile 1024 --image-format jpg",
        converting("out", "yolo", tile=1024, image_format="jpg"),
        real_scenes,
        (2, 6, 60),
        "scenes",
        {"Ultralytics": split_dota},
    ),
]
