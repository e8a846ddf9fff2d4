"""Peak memory and time of `aslant detect` as rasters grow: python benchmarks/memory.py

Needs Linux, and 5 GB in the temporary folder.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import write_scene

# The child reports its own peak: what the parent is told includes the parent's size at the fork.
MEASURED = """
import atexit, pathlib, re, aslant.cli
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1]))
aslant.cli.main()
"""


def main(folder):
    for layout in ("tiled", "striped"):
        for side in (10_000, 20_000, 40_000):
            scene = write_scene(folder / "scene.tif", side, tiled=layout == "tiled")
            command = [sys.executable, "-c", MEASURED, "detect", scene, "-o", folder / "found.gpkg"]
            start = time.perf_counter()
            words = subprocess.run(
                command, check=True, capture_output=True, text=True
            ).stdout.split()
            seconds = time.perf_counter() - start
            print(
                f"{side:,} px, {layout}: {seconds:.1f} s, {side * side / seconds / 1e6:.1f} Mpx/s, "
                f"{int(words[-1]) * 1024 / 1e6:.0f} MB, {words[0]} objects",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
