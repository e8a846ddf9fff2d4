"""The folder of a run: what was decided, how far it has come, and its metrics."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from filelock import FileLock, Timeout
from torch import Tensor

from aslant.card import Card
from aslant.errors import OptionError, OutputError, TrainingError, cause_of
from aslant.files import atomic, check_targets, discard_drafts, writing
from aslant.models.storage import read_tensors, write_tensors
from aslant.training.recipe import Recipe
from aslant.typed import UNREADABLE, Checked, Share, Within, settings_text

FORMAT_VERSION = 1
Count = Annotated[int, Within(0)]
Seconds = Annotated[float, Within(0)]


@dataclass(frozen=True)
class Setup(Checked):
    """All that a run was started with, and so all that resuming it needs."""

    recipe: Recipe  # with nothing left to choose
    card: Card
    steps: Count  # 0 if the length is a time
    seconds: Seconds
    seed: Count
    reading: dict[str, Any]  # the options that say how the data is read
    fingerprint: str  # of the training labels

    def __post_init__(self) -> None:
        super().__post_init__()
        feed = self.recipe.feed
        if not (feed.crop and feed.batch and (self.steps or self.seconds)):
            raise OptionError("it lacks a crop, a batch or a length")
        if feed.rotation == "auto" or self.recipe.design != self.card.design:
            raise OptionError("its recipe is not the one that was settled for its card")


@dataclass(frozen=True)
class Position(Checked):
    step: Count = 0
    progress: Share = 0.0
    seconds: Seconds = 0.0


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self.setup = folder, folder / "run.json"
        self.checkpoint, self.metrics = folder / "checkpoint.safetensors", folder / "metrics.jsonl"
        self.weights, self.graph = folder / "model.safetensors", folder / "model.onnx"
        self.report, self._lock = folder / "report.html", folder / ".lock"

    @property
    def begun(self) -> bool:
        return self.setup.exists()

    def require_unused(self) -> None:
        usable = self.folder.is_dir() and set(self.folder.iterdir()) <= {self._lock}
        if self.folder.exists() and not usable:
            advice = ", or continue it with --resume" * self.begun
            raise OutputError(f"{self.folder}: exists already; name a new folder{advice}")
        check_targets([self.setup], [])

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other jobs out. The system ends the claim with the process, even after a kill."""
        with writing(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                held = FileLock(self._lock).acquire(blocking=False)
            except Timeout:
                raise OutputError(f"{self.folder}: another job is training in it") from None
        with held:
            discard_drafts([self.checkpoint, self.metrics, self.weights, self.graph, self.report])
            yield

    def begin(self, setup: Setup, state: Mapping[str, Tensor]) -> None:
        """Writes both files that resuming needs, or neither."""
        fields = {
            "format": FORMAT_VERSION,
            **asdict(setup),
            "card": json.loads(setup.card.to_json()),
        }
        try:
            self.write_checkpoint(state, Position())
            with atomic(self.setup) as draft:
                draft.write_text(json.dumps(fields, indent=1), "utf-8")
        finally:
            if not self.begun:
                self.checkpoint.unlink(missing_ok=True)

    def read_setup(self) -> Setup:
        try:
            fields = json.loads(settings_text(self.setup))
            if (version := fields.pop("format")) > FORMAT_VERSION:
                raise TrainingError(
                    f"{self.setup}: has format {version}; upgrade Aslant to read it"
                )
            card = Card.from_json(json.dumps(fields["card"]), self.setup)
            return Setup(**fields | {"card": card})
        except (OSError, *UNREADABLE) as error:
            raise TrainingError(f"{self.setup}: no run to resume: {cause_of(error)}") from error

    def write_checkpoint(self, state: Mapping[str, Tensor], position: Position) -> None:
        write_tensors(self.checkpoint, state, json.dumps(asdict(position)))

    def read_checkpoint(self) -> tuple[dict[str, Tensor], Position]:
        state, note = read_tensors(self.checkpoint)
        try:
            return state, Position(**json.loads(note or ""))
        except UNREADABLE as error:
            raise TrainingError(f"{self.checkpoint}: is not a checkpoint of a run") from error
