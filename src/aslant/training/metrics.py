"""A run's figures, as rows of JSON and for TensorBoard."""

import json
import time
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

from aslant.errors import cause_of, warn
from aslant.files import atomic, writing


def read_history(path: Path) -> list[dict[str, float]]:
    """The rows of a metrics.jsonl, or none without the file. Damage costs only what it touches."""
    try:
        lines = path.read_bytes().splitlines() if path.exists() else []
    except OSError as error:
        warn(f"{path}: {cause_of(error)}, so the report has no training curves")
        return []
    rows = [_row(line) for line in lines if line.strip()]
    if damaged := sum("step" not in row for row in rows):
        warn(f"{path}: {damaged:,} of its lines cannot be read, and are left out of the report")
    return [row for row in rows if "step" in row]


def _row(line: bytes) -> dict[str, float]:
    try:
        return {k: v for k, v in json.loads(line).items() if isinstance(v, int | float)}
    except (ValueError, AttributeError, RecursionError):
        return {}


class Metrics:
    """Each row is written at once and by the caller's thread, so that a full disk reaches it."""

    def __init__(self, path: Path, step: int) -> None:
        """Rows past `step` belong to work that was lost, and are dropped."""
        self._path, self._board = path, None
        with warnings.catch_warnings(action="ignore"):  # of a line that a kill cut short
            self.rows = [row for row in read_history(path) if row["step"] <= step]
        with atomic(path) as draft:
            draft.write_text("".join(f"{json.dumps(row)}\n" for row in self.rows), "utf-8")
        if find_spec("tensorboard"):
            self._board = path.parent / "tensorboard" / f"events.out.tfevents.{time.time():.6f}"
            restart = {"step": step + 1, "session_log": {"status": "START"}}
            _append(self._board, _event(file_version="brain.Event:2") + _event(**restart))

    def record(self, step: int, seconds: float, values: Mapping[str, float]) -> None:
        self.rows.append({"step": step, "seconds": round(seconds, 1), **values})
        _append(self._path, f"{json.dumps(self.rows[-1])}\n".encode())
        if self._board:
            scalars = [{"tag": name, "simple_value": value} for name, value in values.items()]
            _append(self._board, _event(step=step, summary={"value": scalars}))


def _event(**fields: object) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    RecordWriter(content := BytesIO()).write(
        Event(wall_time=time.time(), **fields).SerializeToString()
    )
    return content.getvalue()


def _append(path: Path, content: bytes) -> None:
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(content)
