"""A detector as an ONNX graph of standard operators."""

import onnx
import onnxscript.optimizer
import torch

from aslant.card import METADATA_KEY
from aslant.models.detector import Detector
from aslant.models.network import STRIDES

OPSET = 18


def to_onnx(detector: Detector) -> onnx.ModelProto:
    """Float32, for any batch and image size, with the card in its metadata."""
    stride, dimension = STRIDES[-1], torch.export.Dim
    pixels = torch.zeros(2, 2 * stride, 3 * stride, len(detector.card.bands), dtype=torch.uint8)
    sizes = {0: dimension("batch"), 1: stride * dimension("rows"), 2: stride * dimension("columns")}
    program = torch.onnx.export(
        detector.eval(),
        (pixels, torch.tensor([0.25])),
        input_names=["pixels", "min_score"],
        output_names=["candidates"],
        dynamic_shapes=(sizes, None),
        opset_version=OPSET,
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
    onnx.helper.set_model_props(model, {METADATA_KEY: detector.card.to_json()})
    return model
