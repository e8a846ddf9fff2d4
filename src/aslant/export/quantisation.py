"""INT8 after training: pairs of QuantizeLinear and DequantizeLinear, which runtimes fuse."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from graphlib import TopologicalSorter
from itertools import compress
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from aslant.arrays import Array, Bytes
from aslant.export.body import byte_groups, weighted_nodes
from aslant.export.running import in_openvino
from aslant.models.detector import PIXEL_DIVISOR, PIXEL_OFFSET
from aslant.training.rounding import WEIGHT_LEVELS

_TINY = 1e-12
_REDUCTIONS = "ReduceMin", "ReduceMax", "GlobalAveragePool"


class _Seen(NamedTuple):
    """Of one tensor: the means, over the samples, of its extremes and of each channel."""

    low: Array
    high: Array
    channels: Array


def quantise(model: onnx.ModelProto, samples: Sequence[Bytes]) -> onnx.ModelProto:
    """Convolutions in INT8, with ranges taken from (H, W, bands) `samples` of training images."""
    small = deepcopy(model)
    graph = small.graph
    weighted, groups = weighted_nodes(graph), byte_groups(graph)
    names = [weighted[0].input[0], *(name for group in groups for name in group)]
    seen, edit = _observe(model, names, samples), _Edit(graph)
    for number, node in enumerate(weighted):
        edit.round_weights(node, seen[node.input[0]].channels, f"bias{number}")
    for group in groups:
        edit.round_tensors(group, [seen[name] for name in group])
    edit.take_pixels_as_bytes(names[0])
    edit.finish()
    onnx.checker.check_model(small)
    return small


def _observe(
    model: onnx.ModelProto, names: Sequence[str], samples: Sequence[Bytes]
) -> Mapping[str, _Seen]:
    """The graph itself reduces each tensor, so that none is copied out."""
    probe = deepcopy(model)
    graph = probe.graph
    del graph.output[:], graph.input[1:]
    planes = {node.input[0] for node in graph.node if node.op_type == "Conv"}
    rectified = {node.output[0] for node in graph.node if node.op_type == "Relu"}
    for name in names:
        for operator in compress(_REDUCTIONS, (name not in rectified, True, name in planes)):
            graph.node.append(helper.make_node(operator, [name], [f"{name}.{operator}"]))
            graph.output.add(name=f"{name}.{operator}")
    _keep_needed(graph, list(graph.node))
    run = in_openvino(probe, samples[0][None].shape, exact=False)
    results = [run({"pixels": pixels[None]}) for pixels in samples]
    means = {
        output.name: np.mean([result[number] for result in results], 0).ravel()
        for number, output in enumerate(graph.output)
    }
    return {n: _Seen(*(means.get(f"{n}.{o}", np.zeros(1)) for o in _REDUCTIONS)) for n in names}


class _Edit:
    """Nodes to add to a graph. `finish` puts each where it belongs."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._stored = graph, {value.name: value for value in graph.initializer}
        self._added: list[onnx.NodeProto] = []
        self._rounded: dict[str, str] = {}

    def _constant(self, name: str, value: Array) -> str:
        self._graph.initializer.append(numpy_helper.from_array(value, name))
        return name

    def _steps(self, name: str, step: Array, zero: Array) -> list[str]:
        return [self._constant(f"{name}.step", step), self._constant(f"{name}.zero", zero)]

    def _restore(self, name: str, stored: str, steps: list[str], **axis: int) -> None:
        self._rounded[name] = restored = f"{name}.rounded"
        self._added.append(
            helper.make_node("DequantizeLinear", [stored, *steps], [restored], **axis)  # type: ignore[arg-type]
        )

    def round_weights(self, node: onnx.NodeProto, means: Array, bias_name: str) -> None:
        """A range for each output. The bias takes back what rounding adds on an average input."""
        name, axis = node.input[1], int(node.op_type == "MatMul")
        weights = numpy_helper.to_array(self._stored[name])
        others = tuple(other for other in range(weights.ndim) if other != axis)
        step = np.abs(weights).max(others, keepdims=True).clip(_TINY) / WEIGHT_LEVELS
        levels = np.round(weights / step)
        if name not in self._rounded:  # a head may serve several levels of a pyramid
            steps = self._steps(name, step.ravel(), np.zeros(step.size, np.int8))
            stored = self._constant(f"{name}.bytes", levels.astype(np.int8))
            self._restore(name, stored, steps, axis=axis)
        if len(node.input) > 2:
            errors = (weights - levels * step).reshape(*weights.shape[:2], -1).sum(2)
            groups = means.reshape(-1, errors.shape[1], 1)
            lost = (errors.reshape(len(groups), -1, errors.shape[1]) @ groups).ravel()
            bias = numpy_helper.to_array(self._stored[node.input[2]]) + lost
            node.input[2] = self._constant(bias_name, bias.astype(np.float32))

    def round_tensors(self, names: Sequence[str], seen: Sequence[_Seen]) -> None:
        low, high = min(s.low.item() for s in seen), max(s.high.item() for s in seen)
        kind = np.int8 if low < 0 else np.uint8
        step = np.array(max(-low, high, _TINY) / np.iinfo(kind).max, np.float32)
        steps = self._steps(names[0], step, np.zeros((), kind))
        for name in names:
            stored = f"{name}.bytes"
            self._added.append(helper.make_node("QuantizeLinear", [name, *steps], [stored]))
            self._restore(name, stored, steps)

    def take_pixels_as_bytes(self, planes: str) -> None:
        """A trip through floats would only add time and noise."""
        zero = np.array(round(PIXEL_OFFSET * PIXEL_DIVISOR), np.uint8)
        steps = self._steps("pixels", np.array(1 / PIXEL_DIVISOR, np.float32), zero)
        self._added += [
            helper.make_node("DequantizeLinear", ["pixels", *steps], ["scaled"]),
            helper.make_node("Transpose", ["scaled"], ["planes"], perm=[0, 3, 1, 2]),
        ]
        self._rounded[planes] = "planes"

    def finish(self) -> None:
        """Every reader takes the rounded tensor, so that no float copy of it is made."""
        for node in self._graph.node:
            node.input[:] = [self._rounded.get(name, name) for name in node.input]
        _keep_needed(self._graph, [*self._graph.node, *self._added])


def _keep_needed(graph: onnx.GraphProto, nodes: Sequence[onnx.NodeProto]) -> None:
    """Gives the graph those of `nodes` and of its constants that its outputs need, in order."""
    makers = {name: number for number, node in enumerate(nodes) for name in node.output}
    needs: dict[int, list[int]] = {}
    pending = [makers[output.name] for output in graph.output]
    while pending:
        if (number := pending.pop()) not in needs:
            needs[number] = [makers[name] for name in nodes[number].input if name in makers]
            pending += needs[number]
    kept = [deepcopy(nodes[number]) for number in TopologicalSorter(needs).static_order()]
    del graph.node[:]
    graph.node.extend(kept)
    used = {name for node in kept for name in node.input}
    for number in reversed(range(len(graph.initializer))):
        if graph.initializer[number].name not in used:
            del graph.initializer[number]
