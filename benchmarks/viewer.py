"""`aslant view` on 40,000 px with 200,000 detections: python benchmarks/viewer.py [LAYOUT...]

The layouts are tiled, striped, jpeg and overviews; all by default. Needs Linux, playwright,
chromium on PATH, and 5 GB in the temporary folder. The browser is open before the clock starts,
draws without a GPU, and shares the processor with the server.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from common import write_scene
from playwright.sync_api import sync_playwright

from aslant import geometry
from aslant.imagery.headers import describe
from aslant.labels.writing import Output
from aslant.objects import Objects

SIDE, COUNT = 40_000, 200_000
JPEG = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr"}
LAYOUTS = {"tiled": {"tiled": True}, "striped": {}, "jpeg": JPEG, "overviews": JPEG}

# Each gives milliseconds, up to the frame after the one that shows the change.
TIMED = """async (argument) => {
    const { map } = await import('./viewer.js');
    const frame = () => new Promise(requestAnimationFrame);
    const start = performance.now();
    %s
    await frame(); await frame();
    return performance.now() - start;
}"""
SLIDE = TIMED % "score.value = argument; score.dispatchEvent(new Event('input'));"
MOVE = "map.setView(argument.slice(0, 2), argument[2], { animate: false });"
UNTIL = TIMED % "while (!(%s)) await frame();"
SHARP = "!document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')"
WHOLE = "document.body.ariaBusy === 'false'"
# Every detection, and the overview's first strip.
FIRST = f"""total.textContent === '{COUNT:,} shown'
    && document.querySelector('.overview').getContext('2d').getImageData(0, 0, 1, 1).data[3]"""


def write_detections(scene: Path, target: Path) -> Path:
    """Random boxes of the size of cars and boats."""
    rng = np.random.default_rng(0)
    lengths, headings = rng.uniform(15, 60, COUNT), rng.uniform(-np.pi, np.pi, COUNT)
    boxes = np.c_[rng.uniform(0, SIDE, (COUNT, 2)), lengths, lengths / 2.5, headings]
    objects = Objects.of(
        geometry.to_corners(boxes, headings),
        rng.integers(0, 3, COUNT),
        ["ship", "car", "lorry"],
        [describe(scene)],
        scores=rng.uniform(0.25, 1, COUNT),
        headings=headings,
    )
    Output(target, None).save(objects)
    return target


def measure(page, scene: Path, detections: Path) -> str:
    start = time.perf_counter()
    command = [sys.executable, "-m", "aslant", "view", scene, detections, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            url = server.stdout.readline().decode().strip()
            address = time.perf_counter() - start
            page.goto(url)
            page.evaluate(UNTIL % FIRST)
            first = time.perf_counter() - start
            page.evaluate(UNTIL % WHOLE)
            whole = time.perf_counter() - start

            slides = [page.evaluate(SLIDE, score) for score in (0.5, 0.3, 0.9, 0.4, 0.25)]
            boxes, sharp = [], []
            for number, zoom in enumerate([-4, -3, -2, -1, 0, 0, -1, -2, -3, -4]):
                place = [5000 + 3000 * number, 35_000 - 3000 * number, zoom]
                boxes.append(page.evaluate(TIMED % MOVE, place))
                sharp.append(boxes[-1] + page.evaluate(UNTIL % SHARP))
            status = Path(f"/proc/{server.pid}/status").read_text()
            memory = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024
            heap = page.evaluate("performance.memory.usedJSHeapSize")
        finally:
            server.terminate()
    spread = "{:.0f} (worst {:.0f})".format
    slide, jump, sharpen = (spread(np.median(ms), max(ms)) for ms in (slides, boxes, sharp))
    return (
        f"seconds from the command: address {address:.1f}, first view {first:.1f}, "
        f"whole overview {whole:.1f}; median ms: slider {slide}, boxes after a jump {jump}, "
        f"sharp pixels {sharpen}; MB: server's peak {memory / 1e6:.0f}, "
        f"page's heap {heap / 1e6:.0f}"
    )


def open_page(playwright):
    flags = ["--disable-gpu", "--enable-precise-memory-info"]
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
    return browser.new_page(viewport={"width": 1280, "height": 800})


def main(folder: Path, layouts: list[str]) -> None:
    with sync_playwright() as playwright:
        page = open_page(playwright)
        for layout in layouts:
            scene = write_scene(folder / "scene.tif", SIDE, **LAYOUTS[layout])
            if layout == "overviews":
                with rasterio.open(scene, "r+") as file:
                    file.build_overviews([2, 4, 8, 16], rasterio.enums.Resampling.average)
            detections = write_detections(scene, folder / f"{layout}.gpkg")
            print(f"{layout}: {measure(page, scene, detections)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), sys.argv[1:] or list(LAYOUTS))
