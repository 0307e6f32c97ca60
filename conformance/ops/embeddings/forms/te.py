import math

from tvm import te, tirx

from conformance.ops.forms.te_expressions import Expr, Tensor, number, summed, wide, wide_type


def embedding_bag(
    weight: Tensor,
    indices: Tensor,
    offsets: Tensor | None,
    per_sample_weights: Tensor | None,
    *,
    mode: str,
    include_last_offset: bool,
    padding_idx: int | None,
) -> Tensor:
    """A reduction over every position of the indices' last axis, masked to the bag's own."""
    rows, width = weight.shape
    length = indices.shape[-1]
    bags = indices.shape[0] if offsets is None else offsets.shape[0] - int(include_last_offset)

    def place(bag: Expr, at: Expr) -> tuple[Expr, ...]:
        return (bag, at) if offsets is None else (at,)

    def counts(bag: Expr, at: Expr) -> Expr:
        tests = [tirx.const(True)]
        if offsets is not None:
            last = offsets.shape[0] - 1
            end = tirx.Select(bag < last, offsets[te.min(bag + 1, last)].astype("int64"), length)
            tests += [offsets[bag].astype("int64") <= at, at < end]
        if padding_idx is not None:
            padding = padding_idx if padding_idx >= 0 else rows + padding_idx
            tests.append(indices[place(bag, at)].astype("int64") != padding)
        return tirx.all(*tests)

    def gathered(bag: Expr, column: Expr) -> Expr:
        at = te.reduce_axis((0, length))
        value = wide(weight, (indices[place(bag, at.var)], column))
        if per_sample_weights is not None:
            value = value * wide(per_sample_weights, place(bag, at.var))
        # `te.max` starts from the lowest finite number, which would replace a true −inf.
        start = -math.inf if mode == "max" else 0
        combine = te.comm_reducer(
            lambda a, b: te.max(a, b) if mode == "max" else a + b,
            lambda dtype: tirx.const(start, dtype),
        )
        return combine(tirx.Select(counts(bag, at.var), value, number(start, value)), axis=at)

    sizes = summed((bags,), (length,), lambda bag, at: counts(bag, at).astype("int64"))
    totals = te.compute((bags, width), gathered)

    def result(bag: Expr, column: Expr) -> Expr:
        value = totals[bag, column]
        if mode == "mean":
            value = value / sizes[bag].astype(wide_type(weight))
        return tirx.Select(sizes[bag] > 0, value, number(0, value)).astype(weight.dtype)

    return te.compute((bags, width), result)
