"""A packed R-tree over upright bounds: finds neighbours whatever the mix of sizes."""

from typing import NamedTuple

import numpy as np

from aslant.arrays import Array, Floats, Ints
from aslant.geometry.jit import inlined, kernel

_FANOUT = 8
_DEEPEST_STACK = 32 * _FANOUT


class Tree(NamedTuple):
    """Leaves come first in `nodes`, each holding the bounds of eight items; the root is last."""

    order: Ints  # the item in each slot, near ones together
    nodes: Array  # (nodes, 4 sides, 8 children), in float32 so that one instruction tests all
    first_child: Ints  # per node: a slot for a leaf, and otherwise a node
    leaves: int
    origin: Floats  # subtracted from bounds, so that float32 resolves map-sized coordinates


def build_tree(bounds: Floats) -> Tree:
    """Indexes (N, 4) bounds, N > 0."""
    order, origin = nearby_order(bounds)
    counts = [-(-len(bounds) // _FANOUT)]
    while counts[-1] > 1:
        counts.append(-(-counts[-1] // _FANOUT))
    nodes = np.full((sum(counts), 4, _FANOUT), np.nan, np.float32)  # NaN children meet nothing
    first_child = np.empty(len(nodes), np.intp)
    _pack(bounds, order, origin, np.array(counts), nodes, first_child)
    return Tree(order, nodes, first_child, counts[0], origin)


def nearby_order(bounds: Floats) -> tuple[Ints, Floats]:
    """Indices along a Z-order curve, and the corner that the curve starts from."""
    keys, origin = np.empty(len(bounds), np.int64), np.empty(2)
    index_bits = len(bounds).bit_length()
    _z_order_keys(bounds, index_bits, keys, origin)
    keys.sort()  # carrying the index in the low bits is twice as fast as argsort
    return keys & ((1 << index_bits) - 1), origin


@kernel
def _z_order_keys(bounds: Floats, index_bits: int, keys: Array, origin: Floats) -> None:
    left = top = np.inf
    right = bottom = -np.inf
    for n in range(len(bounds)):
        x, y = bounds[n, 0] + bounds[n, 2], bounds[n, 1] + bounds[n, 3]
        left, right = x if x < left else left, x if x > right else right
        top, bottom = y if y < top else top, y if y > bottom else bottom
    origin[0], origin[1] = left / 2, top / 2
    span = right - left if right - left > bottom - top else bottom - top
    scale = ((1 << (63 - index_bits) // 2) - 1) / (span + 1e-30)
    for n in range(len(bounds)):
        column = _spread_bits(int((bounds[n, 0] + bounds[n, 2] - left) * scale))
        row = _spread_bits(int((bounds[n, 1] + bounds[n, 3] - top) * scale))
        keys[n] = (column | row << 1) << index_bits | n


@inlined
def _spread_bits(value: int) -> int:
    """Puts a zero before each of the low 32 bits."""
    value = (value | value << 16) & 0x0000FFFF0000FFFF
    value = (value | value << 8) & 0x00FF00FF00FF00FF
    value = (value | value << 4) & 0x0F0F0F0F0F0F0F0F
    value = (value | value << 2) & 0x3333333333333333
    return (value | value << 1) & 0x5555555555555555


@kernel
def _pack(
    bounds: Floats, order: Ints, origin: Floats, counts: Ints, nodes: Array, first_child: Ints
) -> None:
    for slot in range(len(order)):
        for side in range(4):
            nodes[slot // _FANOUT, side, slot % _FANOUT] = (
                bounds[order[slot], side] - origin[side % 2]
            )
        first_child[slot // _FANOUT] = slot - slot % _FANOUT
    start = 0
    for level in range(len(counts) - 1):
        above = start + counts[level]
        for n in range(counts[level]):
            for side in range(4):
                extreme = nodes[start + n, side, 0]
                for child in range(1, _FANOUT):
                    value = nodes[start + n, side, child]
                    extreme = (
                        value if (value < extreme if side < 2 else value > extreme) else extreme
                    )
                nodes[above + n // _FANOUT, side, n % _FANOUT] = extreme
            first_child[above + n // _FANOUT] = start + n - n % _FANOUT
        start = above


def search_space(tree: Tree) -> tuple[Ints, Ints]:
    """The scratch arrays that `search` needs: its stack, and room for every slot."""
    return np.empty(_DEEPEST_STACK, np.intp), np.empty(len(tree.order) + _FANOUT, np.intp)


@inlined
def search(tree: Tree, bounds: Floats, n: int, stack: Ints, slots: Ints) -> int:
    """Lists in `slots` the items that meet `bounds[n]`, and returns how many there are.

    Rounding to float32 keeps order, so it can add a near miss but never lose a neighbour.
    """
    nodes, x, y = tree.nodes, tree.origin[0], tree.origin[1]
    left, top = np.float32(bounds[n, 0] - x), np.float32(bounds[n, 1] - y)
    right, bottom = np.float32(bounds[n, 2] - x), np.float32(bounds[n, 3] - y)
    # Unsigned indices spare numba's check for negative ones, a third of the search's time.
    stack[0] = len(nodes) - 1
    depth, found = 1, 0
    while depth:
        depth -= 1
        node = np.uintp(stack[np.uintp(depth)])
        first = tree.first_child[node]
        is_leaf = node < np.uintp(tree.leaves)
        for child in range(_FANOUT):
            meets = (nodes[node, 0, child] <= right) & (nodes[node, 1, child] <= bottom)
            meets &= (nodes[node, 2, child] >= left) & (nodes[node, 3, child] >= top)
            if is_leaf:
                slots[np.uintp(found)] = first + child
                found += meets
            else:
                stack[np.uintp(depth)] = first + child
                depth += meets
    return found


def meeting_pairs(a: Floats, b: Floats) -> tuple[Ints, Ints]:
    """Indices (i, j) of all upright bounds a[i] and b[j] that meet, and of a few near misses."""
    if not len(a) or not len(b):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    tree = build_tree(b)
    queries, _ = nearby_order(a)  # consecutive searches then find their nodes in the cache
    scratch, batches = search_space(tree), []
    while len(queries):
        pairs = np.empty((2, 2 * len(a) + 2 * len(b)), np.intp)
        done, count = _collect_pairs(tree, a, queries, pairs, *scratch)
        batches.append(pairs[:, :count])
        queries = queries[done:]
    rows, columns = batches[0] if len(batches) == 1 else np.concatenate(batches, 1)
    return rows, columns


@kernel
def _collect_pairs(
    tree: Tree, bounds: Floats, queries: Ints, pairs: Ints, stack: Ints, slots: Ints
) -> tuple[int, int]:
    """Fills `pairs` until it is full. Returns the queries done and the pairs written."""
    count = 0
    for done in range(len(queries)):
        found = search(tree, bounds, queries[done], stack, slots)
        if count + found > pairs.shape[1]:
            return done, count
        for k in range(found):
            pairs[0, count], pairs[1, count] = queries[done], tree.order[slots[k]]
            count += 1
    return len(queries), count


def connected_groups(count: int, first: Ints, second: Ints) -> list[Ints]:
    """The items 0 to count - 1, grouped so that each listed pair is in one group."""
    group = np.arange(count)
    while not np.array_equal(group[first], group[second]):
        lowest = np.minimum(group[first], group[second])
        for side in (first, second):
            np.minimum.at(group, group[side], lowest)
        group = group[group]
    order = np.argsort(group, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(group[order])) + 1) if count else []
