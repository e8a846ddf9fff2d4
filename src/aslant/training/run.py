"""The folder of a run: what was decided, how far it has come, and its metrics."""

import json
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from aslant.card import Card
from aslant.errors import OutputError, TrainingError, cause_of
from aslant.files import atomic, check_targets
from aslant.models.storage import read_tensors, write_tensors
from aslant.training.recipe import Recipe

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """All that a run was started with, and so all that resuming it needs."""

    recipe: Recipe  # with nothing left to choose
    card: Card
    steps: int  # 0 if the length is a time
    seconds: float
    seed: int
    reading: dict[str, Any]  # the options that say how the data is read
    fingerprint: str  # of the training labels


@dataclass
class Position:
    step: int = 0
    progress: float = 0.0
    seconds: float = 0.0


class Record(Protocol):
    def __call__(self, position: Position, values: Mapping[str, float]) -> None: ...


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder, self._setup = folder, folder / "run.json"
        self.checkpoint, self.metrics = folder / "checkpoint.safetensors", folder / "metrics.jsonl"
        self.weights, self.graph = folder / "model.safetensors", folder / "model.onnx"
        self.report = folder / "report.html"

    @property
    def begun(self) -> bool:
        return self._setup.exists()

    def require_unused(self) -> None:
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.iterdir())):
            advice = ", or continue it with --resume" * self.begun
            raise OutputError(f"{self.folder}: exists already; name a new folder{advice}")
        check_targets([self._setup], [])

    def write_setup(self, setup: Setup) -> None:
        fields = {
            "format": FORMAT_VERSION,
            **asdict(setup),
            "card": json.loads(setup.card.to_json()),
        }
        with atomic(self._setup) as draft:
            draft.write_text(json.dumps(fields, indent=1), "utf-8")

    def read_setup(self) -> Setup:
        try:
            fields = json.loads(self._setup.read_bytes())
            if (version := fields.pop("format")) > FORMAT_VERSION:
                raise TrainingError(
                    f"{self._setup}: has format {version}; upgrade Aslant to read it"
                )
            card = Card.from_json(json.dumps(fields["card"]), self._setup)
            return Setup(**fields | {"recipe": Recipe(**fields["recipe"]), "card": card})
        except (OSError, AttributeError, KeyError, TypeError, ValueError) as error:
            raise TrainingError(f"{self._setup}: no run to resume: {cause_of(error)}") from error

    def write_checkpoint(self, state: Mapping[str, Tensor], position: Position) -> None:
        write_tensors(self.checkpoint, state, json.dumps(asdict(position)))

    def read_checkpoint(self) -> tuple[dict[str, Tensor], Position]:
        state, note = read_tensors(self.checkpoint)
        return state, Position(**json.loads(note or "{}"))

    def history(self) -> list[dict[str, float]]:
        """The rows of metrics, without one that a kill cut short."""
        text = self.metrics.read_text("utf-8") if self.metrics.exists() else ""
        return [json.loads(line) for line in text.split("\n")[:-1]]

    @contextmanager
    def recording(self, step: int) -> Iterator[Record]:
        """Appends metrics. Those past `step` belong to work that was lost, and are dropped."""
        kept = [row for row in self.history() if row["step"] <= step]
        with atomic(self.metrics) as draft:
            draft.write_text("".join(f"{json.dumps(row)}\n" for row in kept), "utf-8")
        with ExitStack() as stack:
            file, board = stack.enter_context(self.metrics.open("a", 1, "utf-8")), None
            if find_spec("tensorboard"):
                from torch.utils.tensorboard import SummaryWriter

                writer = SummaryWriter(str(self.folder / "tensorboard"), purge_step=step + 1)
                board = stack.enter_context(closing(writer))

            def record(position: Position, values: Mapping[str, float]) -> None:
                row = {"step": position.step, "seconds": round(position.seconds, 1), **values}
                print(json.dumps(row), file=file)
                for name, value in values.items() if board else ():
                    board.add_scalar(name, value, position.step)  # type: ignore[union-attr]

            yield record
