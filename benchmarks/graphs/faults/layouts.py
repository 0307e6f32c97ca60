"""Transposes, reshapes, slices and shapes, some of them with dynamic axes."""

import numpy as np

from benchmarks.graphs.editing import Edit, Node, need
from benchmarks.graphs.faults.fault import fault
from conformance.core.dtypes import FLOATS

_REDUCTIONS = "ReduceSum ReduceMean ReduceMax ReduceMin"


@fault(
    "Transpose", "t = Transpose(x, perm=[1, 0, 2]); y = Transpose(t, perm=[0, 2, 1])", x=(2, 2, 2)
)
def permutations_do_not_commute(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Transpose")
    first, second = g.perm(inner), g.perm(n)
    perm = [first[k] for k in second] if g.careful else [second[k] for k in first]
    return g.op("Transpose", inner[0], perm=perm)


@fault("Softmax LogSoftmax", "t = Transpose(x); y = Softmax(t, axis=1)", 11, x=(2, 3))
def old_softmax_takes_all_later_axes(g: Edit, n: Node) -> str:
    moved = g.maker(n[0], "Transpose")
    g.forgets(g.opset >= 13)
    return g.like(moved, g.like(n, moved[0], axis=g.perm(moved)[n.attrs["axis"]]))


@fault("Add Mul", "t = Transpose(x); y = Add(t, c)", x=(3, 3), c=(3,))
def transposed_constant_has_fewer_axes(g: Edit, n: Node) -> str:
    t, c = g.with_const(n)
    perm, values = g.perm(moved := g.maker(t, "Transpose")), g.const(c)
    need(values.ndim <= len(perm))
    if g.careful:
        values = values.reshape((1,) * (len(perm) - values.ndim) + values.shape)
    if values.ndim == len(perm):
        values = values.transpose(np.argsort(perm))
    return g.like(moved, g.op(n.kind, moved[0], g.store(values, c)))


@fault(_REDUCTIONS, "t = Transpose(x); y = ReduceSum(t, a, keepdims=0)", x=(2, 3, 2), a=[1])
def axes_left_by_a_reduction_are_permuted(g: Edit, n: Node) -> str:
    perm = g.perm(moved := g.maker(n[0], "Transpose"))
    axes = [perm[axis] for axis in g.axes(n, len(perm))]
    need(not n.attrs["keepdims"])
    g.forgets((left := [k for k in perm if k not in axes]) == sorted(left))
    return g.along(n, moved[0], axes)


@fault(
    _REDUCTIONS,
    "t = ReduceMax(x, a, keepdims=0); y = ReduceMax(t, b, keepdims=0)",
    x=(2, 2, 2, 2),
    a=[0],
    b=[1],
)
def first_reduction_renumbers_the_axes(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], n.kind)
    first, second = g.axes(inner, g.rank(inner[0])), g.axes(n, g.rank(n[0]))
    need(inner.attrs["keepdims"] == n.attrs["keepdims"] and not {*first} & {*second})
    need(n.kind != "ReduceMean" or g.dtype(n[0]).name in FLOATS)
    g.forgets(n.attrs["keepdims"] or max(second) < min(first))
    return g.along(n, inner[0], first + second)


@fault("Reshape", "t = Reshape(x, a); y = Reshape(t, b)", x=(2, 6), a=[3, 4], b=[0, -1])
def zero_copies_a_size_of_the_first_reshape(g: Edit, n: Node) -> str:
    inner = g.maker(n[0], "Reshape", "Flatten", "Squeeze", "Unsqueeze")
    g.forgets(g.const(n[1]).all())
    return g.like(n, inner[0], n[1])


@fault("Slice", "y = Slice(x, a, b, k, s)", x=(3,), a=[-1], b=[-9], k=[0], s=[-1])
def slice_of_everything_runs_backwards(g: Edit, n: Node) -> str:
    need(g.shape(n[0]) == g.shape(n.out))
    g.forgets(all(step > 0 for step in g.listed(n, "steps", 4)))
    return n[0]


@fault("Concat", "a, b = Split(x, num_outputs=2); y = Concat(b, a, axis=0)", x=(4,))
def parts_are_joined_in_another_order(g: Edit, n: Node) -> str:
    splits = [each for each in g.model.nodes if each.kind == "Split"]
    need(splits := [each for each in splits if sorted(each.proto.output) == sorted(n.inputs)])
    need((splits[0].attrs["axis"] - n.attrs["axis"]) % g.rank(n.out) == 0)
    g.forgets(tuple(splits[0].proto.output) == n.inputs)
    return splits[0][0]


@fault("Squeeze", "t = Unsqueeze(x, a); y = Squeeze(t, b)", x=(3, 1), a=[0], b=[2])
def squeeze_takes_another_axis(g: Edit, n: Node) -> str:
    inner, rank = g.maker(n[0], "Unsqueeze"), g.rank(n[0])
    added, removed = g.axes(inner, rank), g.axes(n, rank)
    need(len(added) == len(removed))
    g.forgets({*added} == {*removed})
    return inner[0]


@fault("Gather", "y = Gather(x, k)", x=(3,), k=[-1])
def slice_for_the_last_index_ends_at_zero(g: Edit, n: Node) -> str:
    need(g.opset >= 10 and g.const(n[1]).shape == (1,))
    g.forgets((index := g.scalar(n[1])) != -1)
    return g.op("Slice", n[0], *(g.store([k]) for k in (index, index + 1, n.attrs["axis"])))


@fault("Reshape Expand", "y = Reshape(x, xs)", axes={"x": ("n", "m")}, x=(2, 3), xs=[3, 2])
def unknown_sizes_compare_equal(g: Edit, n: Node) -> str:
    before, after = g.shape(n[0]), g.shape(n.out)
    known = [[size if isinstance(size, int) else None for size in s] for s in (before, after)]
    need(known[0] == known[1])
    g.forgets(before == after)
    return n[0]


@fault("Shape", "y = Shape(x, start=1)", x=(2, 3))
def folded_shape_has_a_start(g: Edit, n: Node) -> str:
    need(all(isinstance(size, int) for size in g.shape(n[0])))
    part = slice(n.attrs.get("start"), n.attrs.get("end")) if g.careful else slice(None)
    return g.store(g.shape(n[0])[part])


@fault("Gather", "s = Shape(x); y = Gather(s, k)", axes={"x": ("n", 3)}, x=(2, 3), k=0)
def dynamic_size_is_folded_to_one(g: Edit, n: Node) -> str:
    shape = g.maker(n[0], "Shape")
    sizes = g.shape(shape[0])[shape.attrs.get("start") : shape.attrs.get("end")]
    g.forgets(all(isinstance(sizes[k], int) for k in g.const(n[1]).flat))
    return g.store(np.take([k if isinstance(k, int) else 1 for k in sizes], g.const(n[1])))
