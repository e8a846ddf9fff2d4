"""What a model says about itself. Stored as JSON in the metadata of its files."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from aslant.design import Design
from aslant.errors import ModelError, OptionError
from aslant.typed import MOST_TEXT, UNREADABLE, Checked, Share, Within

FORMAT_VERSION = 2  # format 1 had only the fields down to `terms`
METADATA_KEY = "aslant"
PADDING = 114  # the value that every model takes for "beyond the image"
RGB = ("red", "green", "blue")
MOST_CLASSES, MOST_BANDS = 10_000, 1024

Byte = Annotated[float, Within(0, 255)]
Metres = Annotated[float, Within(1e-12, 1e9)]


@dataclass(frozen=True)
class Card(Checked):
    name: str
    classes: tuple[str, ...]
    thresholds: tuple[Share, ...]  # the default score for each class
    recipe: str = "default"
    directed: tuple[str, ...] = ()  # the classes whose front the model can tell
    nms: Share = 0.2  # IoU above which two boxes of one class are one object
    nms_across_classes: Share = 0.5
    bands: tuple[str, ...] = RGB
    scaling: Literal["auto"] = "auto"  # how pixels become 8 bits: the rules of aslant.imagery.tone
    trained_on: tuple[str, ...] = ("8-bit", "stretch")  # which of those rules give familiar pixels
    brightness: tuple[Byte, ...] = (0, 255)  # the range of mean values in its training images
    resolution: tuple[Metres, ...] = ()  # metres a pixel where it works: finest, best, coarsest
    data: tuple[str, ...] = ()  # every data set that the weights descend from
    terms: str = ""
    scale: Annotated[float, Within(1 / 64, 16)] = 1.0  # by which images are enlarged for it
    shift: tuple[float, ...] = (0.0, 0.0)  # added to its boxes, to lie as its labels did
    window: tuple[int, ...] = ()  # the width and height that a static export takes
    design: Design = field(default_factory=Design)

    def __post_init__(self) -> None:
        for name, most in (("classes", MOST_CLASSES), ("bands", MOST_BANDS)):
            if not 0 < (count := len(getattr(self, name))) <= most:
                raise OptionError(f"a model has from 1 to {most:,} {name}, not {count:,}")
        super().__post_init__()
        if not len(self.thresholds) == len(self.classes) == len(set(self.classes)):
            raise OptionError("each class needs a name of its own and a threshold")
        for name, counts in (("resolution", (0, 3)), ("brightness", (2,))):
            values = getattr(self, name)
            if len(values) not in counts or list(values) != sorted(values):
                raise OptionError(f"{name} needs {counts[-1]} numbers, lowest first")
        if len(self.shift) != 2 or not all(abs(part) < 1000 for part in self.shift):
            raise OptionError("the shift needs an x and a y")
        if len(self.window) not in (0, 2) or not all(0 < side <= 8192 for side in self.window):
            raise OptionError("the window needs a width and a height")

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION, **asdict(self)})

    @staticmethod
    def from_json(text: str | None, path: Path) -> "Card":
        """Reads the card that was found in the file at `path`."""
        if text is None:
            raise ModelError(f"{path}: not an Aslant model: it has no model card")
        if len(text) > MOST_TEXT:
            raise ModelError(f"{path}: its model card has over {MOST_TEXT:,} characters")
        try:
            fields = json.loads(text)
            if (version := fields.pop("format")) > FORMAT_VERSION:
                raise ModelError(f"{path}: has model format {version}; upgrade Aslant to read it")
            return Card(**fields)
        except UNREADABLE as error:
            raise ModelError(f"{path}: its model card is damaged: {error!s:.200}") from error
