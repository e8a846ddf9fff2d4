"""`detect` on every kind of input, with every kind of extra output, and `view`."""

from functools import partial

from common import bare_loop, untrained_peer

from jobs import Job, kept, scenes

SIDES = 1000, 6300, 19_922


@kept
def yolo_for_openvino(folder, size):
    from ultralytics import YOLO

    YOLO(weights := untrained_peer(folder)).export(format="openvino", imgsz=size)
    weights.unlink()


def yolo(size):
    """Loaded but not yet run, like Aslant's model."""
    from ultralytics import YOLO

    return YOLO(yolo_for_openvino(size), task="obb")


def yolo_on_scene(data):
    return partial(bare_loop, yolo(1024), data)


def yolo_on_files(size, data):
    model = yolo(size)
    return lambda: sum(1 for _ in model(data, imgsz=size, stream=True, verbose=False))


def detecting(data, **options):
    import aslant

    return partial(aslant.load().detect, data, **options)


def job(name, make, sizes=SIDES, unit="px", output="found.gpkg", peer=yolo_on_scene, **options):
    def with_peers_made(size):
        yolo_for_openvino(1024), yolo_for_openvino(416)
        return make(size)

    environment = options.pop("environment", {})
    flags = [f"--{k}" if value is True else f"--{k} {value}" for k, value in options.items()]
    command = " ".join(["detect {} -o", output, *flags])
    call = partial(detecting, output=output, **options)
    peers = {"Ultralytics": peer} if peer else {}
    return Job(f"detect {name}", command, call, with_peers_made, sizes, unit, peers, environment)


TILED = partial(scenes.raster, "tiled TIFF")
JOBS = [
    job("first run", TILED, SIDES[:1], environment={"NUMBA_CACHE_DIR": "kernels"}),
    *(
        job(name, partial(scenes.raster, name), SIDES if number > 1 else (1000, 12_650, 40_000))
        for number, name in enumerate(scenes.LAYOUTS)
    ),
    job("PNG", partial(scenes.picture, "png"), output="found.csv"),
    job("JPEG", partial(scenes.picture, "jpg"), output="found.csv"),
    job("crowd", scenes.crowd, (1000, 8250, 26_089)),
    job(
        "small JPEGs",
        scenes.small_jpegs,
        (5, 500, 5000),
        "files",
        "found.csv",
        partial(yolo_on_files, 416),
    ),
    job(
        "--mosaic",
        scenes.sheets,
        (2, 30, 300),
        "files",
        peer=partial(yolo_on_files, 1024),
        mosaic=True,
    ),
    job("--preview", partial(scenes.raster, "tiled Deflate TIFF"), peer=None, preview="found.jpg"),
    job("--crops", partial(scenes.raster, "tiled Deflate TIFF"), peer=None, crops="crops"),
]
