"""Finished scenes, kept in an SQLite file so that a job that was killed can carry on."""

import json
import math
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aslant.detection.stamps import Stamp
from aslant.errors import OutputError, cause_of, warn
from aslant.imagery import MosaicSource, Source
from aslant.objects import Objects

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"Aslt")
_SYNC_SECONDS = 2.0  # a commit outlives the process; only a sync, which is slow, a power cut
_CREATE = f"""
    BEGIN;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE scenes (job BLOB, scene BLOB, state BLOB, result BLOB, PRIMARY KEY (job, scene));
    COMMIT;
"""


class SceneResult(NamedTuple):
    objects: Objects
    notes: list[str]
    windows: int  # how many were wanted


class Journal:
    """The scenes of one job. The file appears with the first, and is locked while it is open.

    With `fresh`, scenes are recorded but none is recalled.
    """

    def __init__(self, path: Path, job: bytes, fresh: bool = False) -> None:
        self.path, self._job, self._fresh = path, job, fresh
        self.recalled = 0
        self._database: sqlite3.Connection | None = None
        self._given_up = False
        self._synced = time.monotonic()
        with self._guarded():
            if path.exists():
                self._open()

    @property
    def locked(self) -> bool:
        """Whether it is certain that no other job with this journal is running."""
        return self._database is not None

    def recall(self, stamp: Stamp, source: Source) -> SceneResult | None:
        if self._database is None or self._fresh:
            return None
        row = None
        with self._guarded():
            row = self._database.execute(
                "SELECT result FROM scenes WHERE job = ? AND scene = ? AND state = ?",
                (self._job, *stamp),
            ).fetchone()
        try:
            result = _decode(row[0], source) if row else None
        except (zlib.error, KeyError, TypeError, ValueError):  # damaged, so it is done again
            return None
        self.recalled += result is not None
        return result

    def record(self, stamp: Stamp, result: SceneResult) -> None:
        if self._given_up:
            return
        with self._guarded():
            database = self._database or self._open()
            database.execute(
                "REPLACE INTO scenes VALUES (?, ?, ?, ?)", (self._job, *stamp, _encode(result))
            )
            if time.monotonic() - self._synced > _SYNC_SECONDS:
                database.execute("PRAGMA wal_checkpoint")
                self._synced = time.monotonic()

    def forget_other_jobs(self) -> None:
        """For when this one is complete. Until then, a mistyped option must not cost the rest."""
        if self._database:
            with self._guarded():
                self._database.execute("DELETE FROM scenes WHERE job != ?", (self._job,))

    def remove(self) -> None:
        if self._database:
            self.close()
            self.path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)  # the output may be private, and this holds the same
        database = sqlite3.connect(self.path.absolute(), timeout=1, isolation_level=None)
        self._database = database
        # Holding the lock also spares the log its shared memory, which network disks lack.
        database.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
        owner, version, tables = database.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (owner or tables):
            database.executescript(_CREATE)
        elif owner != _APPLICATION_ID:
            raise OutputError(f"{self.path}: is not a journal of Aslant's, so it is left alone")
        elif version > FORMAT_VERSION:
            raise OutputError(
                f"{self.path}: has journal format {version}; upgrade Aslant to read it"
            )
        database.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
        return database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """A disk that cannot hold a journal may still take the output, so the job goes on."""
        try:
            yield
        except OutputError:
            self.close()
            raise
        except (OSError, sqlite3.Error) as error:
            self.close()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_BUSY:
                raise OutputError(f"{self.path}: is in use by a job that still runs") from error
            if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise OutputError(
                    f"{self.path}: damaged, or not a journal; remove it or name another"
                ) from error
            self._given_up = True
            warn(f"{self.path}: cannot keep finished scenes for a rerun: {cause_of(error)}")


def _encode(result: SceneResult) -> bytes:
    """A line of JSON, then the bytes of each column that it describes; all deflated."""
    members = {field.name: getattr(result.objects, field.name) for field in fields(Objects)}
    columns = {name: value for name, value in members.items() if isinstance(value, np.ndarray)}
    header = {
        "classes": result.objects.classes,
        "notes": result.notes,
        "windows": result.windows,
        "columns": {name: (column.dtype.str, column.shape) for name, column in columns.items()},
    }
    parts = [json.dumps(header).encode(), b"\n", *(column.tobytes() for column in columns.values())]
    return zlib.compress(b"".join(parts), 1)


def _decode(stored: bytes, source: Source) -> SceneResult:
    line, _, data = zlib.decompress(stored).partition(b"\n")
    header, columns, start = json.loads(line), {}, 0
    for name, (dtype, shape) in header["columns"].items():
        columns[name] = np.frombuffer(data, dtype, math.prod(shape), start).reshape(shape)
        start += columns[name].nbytes
    images = source.parts if isinstance(source, MosaicSource) else [source.image]
    objects = Objects(**columns, classes=tuple(header["classes"]), images=tuple(images))
    return SceneResult(objects, header["notes"], header["windows"])
