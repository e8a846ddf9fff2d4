"""What the benchmarks share: the data folder, offline peers, timing and tables."""

import os
import time
from collections.abc import Callable
from pathlib import Path

# Set before any peer is imported.
os.environ.update(
    CI="true",
    OPENVINO_TELEMETRY_OPTOUT="1",
    ORT_DISABLE_TELEMETRY="1",
    YOLO_AUTOINSTALL="false",
    YOLO_OFFLINE="1",
    YOLO_VERBOSE="false",
)


def data_folder() -> Path:
    if "ASLANT_DATA" not in os.environ:
        raise SystemExit("Set ASLANT_DATA to the folder of real data (see docs/figures.md).")
    return Path(os.environ["ASLANT_DATA"]).resolve()


def best_times(jobs: dict[str, Callable[[], object]], rounds: int = 5, patience: float = 5.0):
    """Each job's shortest time. Jobs take turns, and one that has used up `patience` sits out."""
    times = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            if sum(times[name]) < patience:
                start = time.perf_counter()
                job()
                times[name].append(time.perf_counter() - start)
    return {name: min(each) for name, each in times.items()}


def report(title: str, times: dict[str, float]) -> None:
    """Prints each time, and how many times Aslant's it is."""
    ours = times["aslant"]
    peers = (f"{n} {t * 1e3:,.1f} ({t / ours:.1f}x)" for n, t in times.items() if n != "aslant")
    print(f"{title}: aslant {ours * 1e3:,.2f} ms; {'; '.join(peers)}", flush=True)


def write_scene(path: Path, side: int, files=(), dtype="uint8", **layout) -> Path:
    """A square GeoTIFF at 0.25 m, paved with `files` or with the 945 validation tiles, repeated."""
    import numpy as np
    import rasterio
    from PIL import Image

    files = files or sorted((data_folder() / "dota-tiles/val/images").iterdir())
    across = -(-side // 512)
    order = np.random.default_rng(0).permutation(len(files))[: across * across]
    tiles = [np.asarray(Image.open(files[k]).convert("RGB").crop((0, 0, 512, 512))) for k in order]
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.25, 0, 5e5, 0, -0.25, 5e6)}
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype=dtype, **place, **layout) as file:
        for row in range(across):
            strip = np.hstack([tiles[(row * across + k) % len(tiles)] for k in range(across)])
            strip = strip[: side - row * 512, :side].transpose(2, 0, 1)
            strip = strip * np.uint16(16) if dtype == "uint16" else strip
            file.write(strip, window=((row * 512, row * 512 + strip.shape[1]), (0, side)))
    os.sync()  # or writing it out would compete with whatever is timed next
    return path


def bare_loop(peer, path: Path, window: int = 1024, overlap: int = 128) -> None:
    """The least that a user of the peer must do: no merging, no map, no file written."""
    import numpy as np
    import rasterio

    with rasterio.open(path) as file:
        for top in range(0, file.height - overlap, window - overlap):
            for left in range(0, file.width - overlap, window - overlap):
                bands = file.read([3, 2, 1], window=((top, top + window), (left, left + window)))
                bands = (bands >> 4).astype(np.uint8) if bands.dtype == np.uint16 else bands
                peer(np.dstack(bands), imgsz=window, verbose=False)


def untrained_peer(folder: Path) -> Path:
    """YOLO26n-obb with random weights. It finds nothing, so its times are on the low side."""
    from ultralytics import YOLO

    YOLO("yolo26n-obb.yaml").save(folder / "yolo26n-obb.pt")
    return folder / "yolo26n-obb.pt"
