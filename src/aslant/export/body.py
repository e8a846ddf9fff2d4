"""Which tensors of a graph become bytes under INT8."""

from collections.abc import Iterator

import onnx

_FIRST_INPUT_IS_DATA = ("Expand", "GridSample", "Pad", "Reshape", "Resize", "Slice")
_KEEPS_RANGE = ("MaxPool", "Pad", "Resize")


def weighted_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """The convolutions, and the matrix products among them, whose weights are constant."""
    body, constants = _body(graph), {value.name for value in graph.initializer}
    return [
        node
        for node in graph.node
        if (node.op_type == "Conv" or (node.op_type == "MatMul" and node.output[0] in body))
        and constants.issuperset(node.input[1:])
    ]


def byte_groups(graph: onnx.GraphProto) -> list[list[str]]:
    """The tensors to round, in groups that share one range.

    Those are the inputs of weighted nodes and of sums. Pooling, resizing and concatenation then
    work on bytes too, which they can if their inputs have the range of their output.
    """
    body = _body(graph)
    makers = {node.output[0]: node for node in graph.node}

    def with_sources(name: str) -> Iterator[str]:
        yield name
        maker = makers[name]
        if maker.op_type in (*_KEEPS_RANGE, "Concat"):
            for source in body.intersection(maker.input):
                yield from with_sources(source)

    sums = [n for n in graph.node if n.op_type == "Add" and body.issuperset(n.input)]
    # The first convolution takes pixels, which are bytes already.
    wanted = [node.input[0] for node in weighted_nodes(graph)[1:]]
    wanted += [name for node in sums for name in node.input]
    groups: list[set[str]] = []
    for name in wanted:
        group = set(with_sources(name))
        group = group.union(*(other for other in groups if other & group))
        groups = [*(other for other in groups if not other & group), group]
    return list(map(sorted, groups))


def _body(graph: onnx.GraphProto) -> set[str]:
    """The tensors between convolutions: not the scaling before them, nor any work on boxes."""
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
    return after_first & before_last - geometric
