"""A detector as an ONNX graph of standard operators."""

import logging
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
import onnxscript.optimizer
import torch

from aslant.card import METADATA_KEY
from aslant.detection.grid import ALIGNMENT
from aslant.files import atomic
from aslant.models.detector import Detector

OPSET = 18


def to_onnx(detector: Detector, window: tuple[int, ...] = ()) -> onnx.ModelProto:
    """Float32, for any batch and image size, with the card in its metadata.

    With a `window` (width, height), it takes one image of that size and gives a row for every
    prior, so that no shape in it depends on the input.
    """
    card, dimension = replace(detector.card, window=window), torch.export.Dim
    # Large enough that no level of any pyramid is one cell, which would be taken for a constant.
    count, height, width = (1, *window[::-1]) if window else (2, 8 * ALIGNMENT, 12 * ALIGNMENT)
    pixels = torch.zeros(count, height, width, len(card.bands), dtype=torch.uint8)
    sides = ALIGNMENT * dimension("rows"), ALIGNMENT * dimension("columns")
    for talkative in ("torch.onnx", "torch.utils.cpp_extension"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            detector.cpu().eval(),
            (pixels,) if window else (pixels, torch.tensor([0.25])),
            input_names=["pixels"] if window else ["pixels", "min_score"],
            output_names=["candidates"],
            dynamic_shapes=None
            if window
            else (dict(enumerate((dimension("batch"), *sides))), None),
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    # The limits are raised so that the box branch's batch norm is folded into its weights.
    model = onnxscript.optimizer.optimize(
        program.model_proto, input_size_limit=1 << 24, output_size_limit=1 << 24
    )
    # The exporter's notes hold stack traces, and with them the paths of the exporting machine.
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]
    onnx.helper.set_model_props(model, {METADATA_KEY: card.to_json()})
    return model


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    with atomic(path) as draft:
        draft.write_bytes(model.SerializeToString())
