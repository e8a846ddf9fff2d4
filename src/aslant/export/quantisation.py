"""INT8 after training."""

import io
import logging
from collections.abc import Sequence
from contextlib import redirect_stdout

import numpy as np
import onnx
import onnxscript.optimizer
from onnx import helper, numpy_helper

from aslant.arrays import Bytes
from aslant.models.detector import PIXEL_DIVISOR, PIXEL_OFFSET
from aslant.telemetry import no_telemetry

with no_telemetry():
    import nncf
    import onnxruntime  # noqa: F401 (NNCF would import it later, with telemetry on)

_FIRST_INPUT_IS_DATA = ("Expand", "GridSample", "Reshape", "Resize", "Slice")


def quantise(model: onnx.ModelProto, samples: Sequence[Bytes]) -> onnx.ModelProto:
    """Convolutions in INT8, with ranges taken from (H, W, bands) `samples` of training images."""
    nncf.set_log_level(logging.ERROR)
    score = {"min_score": np.array([0.25], np.float32)} if len(model.graph.input) > 1 else {}
    feeds = [{"pixels": pixels[None], **score} for pixels in samples]
    with no_telemetry(), redirect_stdout(io.StringIO()):  # its progress bars have no switch
        quantised = nncf.quantize(
            model,
            nncf.Dataset(feeds),
            subset_size=len(feeds),
            ignored_scope=nncf.IgnoredScope(names=_float_nodes(model.graph), validate=False),
            # Without VNNI, x86 adds two byte products in 16 bits; only 7-bit weights always fit.
            advanced_parameters=nncf.AdvancedQuantizationParameters(
                overflow_fix=nncf.OverflowFix.ENABLE
            ),
        )
    _take_pixels_as_quantised(quantised.graph)
    _gather_from_quantised(quantised.graph)
    onnxscript.optimizer.remove_unused_nodes(quantised)
    onnx.checker.check_model(quantised)
    return quantised


def _float_nodes(graph: onnx.GraphProto) -> list[str]:
    """The nodes outside the convolutional body: scaling before it, and all work on boxes."""
    after_first, before_last, geometric = set[str](), set[str](), set[str]()
    for node in graph.node:
        if node.op_type == "Conv" or not after_first.isdisjoint(node.input):
            after_first.update(node.output)
        # A second stage decodes boxes between convolutions, where bytes would wreck them.
        data = node.input[:1] if node.op_type in _FIRST_INPUT_IS_DATA else node.input
        is_output = node.op_type == "Conv" and ".out." in node.input[1]
        if is_output or node.op_type == "Shape" or not geometric.isdisjoint(data):
            geometric.update(node.output)
    for node in reversed(graph.node):
        if node.op_type == "Conv" or not before_last.isdisjoint(node.output):
            before_last.update(node.input, node.output)
    body = after_first & before_last - geometric
    return [n.name for n in graph.node if n.op_type != "Conv" and body.isdisjoint(n.output)]


def _take_pixels_as_quantised(graph: onnx.GraphProto) -> None:
    """Pixels are bytes already, so a trip through floats would only add time and noise."""
    scale = numpy_helper.from_array(np.array(1 / PIXEL_DIVISOR, np.float32), "pixel_scale")
    zero = numpy_helper.from_array(
        np.array(round(PIXEL_OFFSET * PIXEL_DIVISOR), np.uint8), "pixel_zero"
    )
    graph.initializer.extend([scale, zero])
    next(node for node in graph.node if node.op_type == "Conv").input[0] = "scaled_planes"
    graph.node.insert(
        0, helper.make_node("Transpose", ["scaled"], ["scaled_planes"], perm=[0, 3, 1, 2])
    )
    graph.node.insert(
        0, helper.make_node("DequantizeLinear", ["pixels", scale.name, zero.name], ["scaled"])
    )


def _gather_from_quantised(graph: onnx.GraphProto) -> None:
    """Points the sparse box branch at the INT8 features, so that no float copy of them is made."""
    outputs = {(node.op_type, node.input[0]): node.output[0] for node in graph.node if node.input}
    for node in graph.node:
        if node.op_type == "Transpose" and (
            rounded := outputs.get(("QuantizeLinear", node.input[0]))
        ):
            node.input[0] = outputs["DequantizeLinear", rounded]
