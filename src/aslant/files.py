"""Finding files, and writing them so that a failure leaves nothing half done."""

import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from aslant.errors import OutputError, cause_of

PathLike = str | os.PathLike[str]
_SCRATCH = ".aslant-"


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Files at any depth with one of the lower-case suffixes, sorted, without hidden ones."""
    found: list[Path] = []
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        base = Path(parent)
        if (real := base.resolve()) in visited:  # a link back to a folder above
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        found += [
            base / name
            for name in sorted(names)
            if name[0] != "." and name[name.rfind(".") :].lower() in suffixes
        ]
    return found


def unique_names(paths: Sequence[Path]) -> list[str]:
    """File stems. Those that clash get their suffix, then their folder, then a number."""
    names = [path.stem for path in paths]
    longer: list[Callable[[int, Path], str]] = [
        lambda _, path: path.name,
        lambda _, path: f"{path.absolute().parent.name}_{path.stem}",
        lambda number, path: f"{path.stem}_{number + 1}",
        lambda number, path: f"{number + 1}_{path.name}_{number + 1}",
    ]
    for rename in longer:
        uses = Counter(name.casefold() for name in names)  # many file systems ignore case
        names = [
            rename(number, path) if uses[name.casefold()] > 1 else name
            for number, (name, path) in enumerate(zip(names, paths, strict=True))
        ]
    return names


def as_file_name(text: str) -> str:
    """`text` with whatever a path could act on written as %XX, which `unquote` reverses."""
    unsafe = '/\\:*?"<>|%'
    name = "".join(f"%{ord(c):02X}" if c in unsafe or c < " " else c for c in text)
    return "%2E" + name[1:] if name.startswith(".") else name


def check_targets(targets: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses targets that are inputs under any name, are each other, or cannot be written."""
    existing, seen = {}, set()
    for target in targets:
        if target.resolve() in seen:
            raise OutputError(f"{target}: two outputs would go to this one file")
        seen.add(target.resolve())
        if identity := _identity(target):
            existing[identity] = target
    for path in inputs if existing else ():
        if clash := existing.get(_identity(path) or (-1, -1)):
            raise OutputError(f"{clash}: is an input of this job, so it will not be overwritten")
    for folder, target in {t if t.is_dir() else t.parent: t for t in seen}.items():
        with writing(target):
            nearest = next(above for above in (folder, *folder.parents) if above.exists())
            tempfile.TemporaryFile(dir=nearest).close()


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yields a path to build a file or folder at, and moves it to `target` once that succeeded.

    A folder that exists already keeps its other files, and each new file arrives whole.
    """
    with writing(target):
        real = target.resolve()  # write through a link, not over it
        real.parent.mkdir(parents=True, exist_ok=True)
        beside = real if real.is_dir() else real.parent
        with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=beside) as scratch:
            draft = Path(scratch) / real.name
            yield draft
            if draft.is_dir() and real.is_dir():
                for file in filter(Path.is_file, sorted(draft.rglob("*"))):
                    (real / file.relative_to(draft)).parent.mkdir(parents=True, exist_ok=True)
                    _replace(file, real / file.relative_to(draft))
            else:
                for side in Path(scratch).iterdir():  # a Shapefile is several files
                    if side != draft and side.stem == draft.stem and side.is_file():
                        _replace(side, real.with_name(side.name))
                _replace(draft, real)


def discard_drafts(targets: Iterable[Path]) -> None:
    """Removes what `atomic` left when it was killed. Nobody else may be writing these targets."""
    names: dict[Path, set[str]] = {}
    for real in map(Path.resolve, targets):
        for folder in (real, real.parent) if real.is_dir() else (real.parent,):
            names.setdefault(folder, set()).add(real.name)
    for folder, ours in names.items():
        for draft in list(folder.glob(f"{_SCRATCH}*/*")):
            if draft.name in ours:
                shutil.rmtree(draft.parent, ignore_errors=True)


def _replace(draft: Path, target: Path) -> None:
    if target.is_dir():
        raise OutputError(f"{target}: is a folder")
    if target.exists():
        if draft.is_dir() or not target.is_file():
            raise OutputError(f"{target}: exists and is not the kind of file to be written")
        shutil.copymode(target, draft)  # a private file stays private
    draft.replace(target)


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turns what the system raises into an error that names `target`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"{target}: cannot be written: {cause_of(error)}") from error
