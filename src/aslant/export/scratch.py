"""A place for files that only pass from one library to another."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aslant.errors import OutputError, cause_of


@contextmanager
def scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory() as folder:
            yield Path(folder)
    except OSError as error:
        where = tempfile.tempdir or "the temporary folder"
        raise OutputError(f"{where}: cannot be written: {cause_of(error)}") from error
