"""Windows of pixels from files and arrays, as a model should see them, and their map position."""

from aslant.imagery.georeference import Georeference
from aslant.imagery.mosaic import MosaicSource, group_adjacent
from aslant.imagery.opening import IMAGE_SUFFIXES, ReadOptions, gdal_settings, open_source
from aslant.imagery.scene import Scene
from aslant.imagery.source import Image, Source, Window
from aslant.imagery.tone import Tone, measure_tone

__all__ = [
    "IMAGE_SUFFIXES",
    "Georeference",
    "Image",
    "MosaicSource",
    "ReadOptions",
    "Scene",
    "Source",
    "Tone",
    "Window",
    "gdal_settings",
    "group_adjacent",
    "measure_tone",
    "open_source",
]
