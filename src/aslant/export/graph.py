"""A detector as an ONNX graph of standard operators."""

import io
import warnings
from dataclasses import replace
from pathlib import Path

import onnx
import torch

from aslant.card import METADATA_KEY
from aslant.detection.grid import ALIGNMENT
from aslant.errors import ModelError, cause_of
from aslant.export.running import folded
from aslant.files import atomic
from aslant.models.detector import Detector

OPSET = 18
_TRACED = 2, 2 * ALIGNMENT, 3 * ALIGNMENT
_COLUMNS = 9
_FREE_AXES = {"pixels": {0: "batch", 1: "height", 2: "width"}, "candidates": {0: "rows"}}


def to_onnx(detector: Detector, window: tuple[int, ...] = ()) -> onnx.ModelProto:
    """Float32, for any batch and image size, with the card in its metadata.

    With a `window` (width, height), it takes one image of that size and gives a row for every
    prior, so that no shape in it depends on the input.
    """
    card, content = replace(detector.card, window=window), io.BytesIO()
    shape = (1, *window[::-1]) if window else _TRACED
    inputs = {"pixels": torch.zeros(*shape, len(card.bands), dtype=torch.uint8)}
    inputs |= {} if window else {"min_score": torch.tensor([0.25])}
    # The tracer is many times faster than torch.export, which solves every shape symbolically.
    # It warns of each value that it takes for a constant; the agreement check would show harm.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                detector.cpu().eval(),
                tuple(inputs.values()),
                content,  # type: ignore[arg-type]
                input_names=list(inputs),
                output_names=["candidates"],
                dynamic_axes=None if window else _FREE_AXES,
                opset_version=OPSET,
                dynamo=False,
            )
        model = folded(content.getvalue())
    except RuntimeError as error:
        raise ModelError(f"{card.name}: cannot be exported: {cause_of(error)[:200]}") from error
    del model.graph.value_info[:], model.opset_import[:]  # which lists ONNX Runtime's own too
    model.opset_import.add(domain="", version=OPSET)
    columns = model.graph.output[0].type.tensor_type.shape.dim[1]
    columns.dim_value = _COLUMNS + 2 * card.design.keypoints
    onnx.helper.set_model_props(model, {METADATA_KEY: card.to_json()})
    return model


def save_graph(model: onnx.ModelProto, path: Path) -> None:
    with atomic(path) as draft:
        draft.write_bytes(model.SerializeToString())
