"""What the benchmarks share: the data folder, offline peers, timing and tables."""

import os
import time
from collections.abc import Callable
from pathlib import Path

# Set before any peer is imported.
os.environ.update(
    CI="true",
    NNCF_CI="1",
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
