"""What a model says about itself. Stored as JSON in the metadata of its files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from aslant.design import Design
from aslant.errors import ModelError

FORMAT_VERSION = 2  # format 1 had only the fields down to `terms`
METADATA_KEY = "aslant"
PADDING = 114  # the value that every model takes for "beyond the image"


@dataclass(frozen=True)
class Card:
    name: str
    classes: tuple[str, ...]
    thresholds: tuple[float, ...]  # the default score for each class
    recipe: str = "default"
    directed: tuple[str, ...] = ()  # the classes whose front the model can tell
    nms: float = 0.2  # IoU above which two boxes of one class are one object
    nms_across_classes: float = 0.5
    bands: tuple[str, ...] = ("red", "green", "blue")
    scaling: str = "auto"  # how pixels become 8 bits: the rules of aslant.imagery.tone
    trained_on: tuple[str, ...] = ("8-bit", "stretch")  # which of those rules give familiar pixels
    brightness: tuple[float, ...] = (0, 255)  # the range of mean values in its training images
    resolution: tuple[float, ...] = ()  # metres a pixel where it works: finest, best, coarsest
    data: tuple[str, ...] = ()  # every data set that the weights descend from
    terms: str = ""
    scale: float = 1.0  # by which images are enlarged for it, in training and in use
    shift: tuple[float, ...] = (0.0, 0.0)  # added to its boxes, to lie as its labels did
    window: tuple[int, ...] = ()  # the width and height that a static export takes
    design: Design = field(default_factory=Design)

    def __post_init__(self) -> None:
        if not self.classes or not all(isinstance(name, str) for name in self.classes):
            raise ValueError("classes must be names")
        if len(self.thresholds) != len(self.classes) or not all(
            0 <= t <= 1 for t in self.thresholds
        ):
            raise ValueError("each class needs a threshold from 0 to 1")
        if self.scaling != "auto":
            raise ValueError(f"the scaling rule {self.scaling!r} is unknown")
        if len(self.resolution) not in (0, 3) or len(self.brightness) != 2:
            raise ValueError("resolution needs three numbers and brightness two")

        if len(self.shift) != 2 or not all(abs(part) < 1000 for part in self.shift):
            raise ValueError("the shift needs an x and a y")
        if len(self.window) not in (0, 2) or not all(0 < side <= 8192 for side in self.window):
            raise ValueError("the window needs a width and a height")
        if not 1 / 64 <= self.scale <= 16:
            raise ValueError("the scale must be from 1/64 to 16")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @staticmethod
    def from_json(text: str | None, path: Path) -> "Card":
        """Reads the card that was found in the file at `path`."""
        if text is None:
            raise ModelError(f"{path}: not an Aslant model: it has no model card")
        try:
            fields = json.loads(text)
            if (version := fields.pop("format")) > FORMAT_VERSION:
                raise ModelError(f"{path}: has model format {version}; upgrade Aslant to read it")
            fields |= {k: tuple(v) for k, v in fields.items() if isinstance(v, list)}
            return Card(**fields | {"design": Design(**fields.get("design", {}))})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ModelError(f"{path}: its model card is damaged: {error}") from error
