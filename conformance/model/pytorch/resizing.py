"""Brings an example to other sizes. Its values stay of their kind: ids stay ids, and masks masks."""

from collections.abc import Mapping

import torch

from conformance.model.pytorch.dynamic_shapes import DynamicShapes
from conformance.model.recording.dimensions import Resizing


def resized(
    example: Mapping[str, torch.Tensor], shapes: DynamicShapes, resizing: Resizing
) -> dict[str, torch.Tensor]:
    sizes, found = dict(resizing.sizes), {name: t.detach() for name, t in example.items()}
    for each in shapes.axes:
        if each.dimension not in sizes:
            continue
        old = example[each.tensor].shape[each.axis]
        new = each.times * sizes[each.dimension] + each.plus
        others = [a.axis for a in shapes.axes if a.tensor == each.tensor and a.axis != each.axis]
        rows = found[each.tensor].movedim(each.axis, 0)
        is_mask = _is_mask(example[each.tensor])
        rows = _stretched(rows, new) if is_mask else _rows(rows, new, resizing.counts_on)
        if old == 1 and others and not is_mask:
            rows = _rolled(rows, others[0] + (others[0] < each.axis))
        found[each.tensor] = rows.movedim(0, each.axis).contiguous()
        along = {a.tensor for a in shapes.axes if a.dimension == each.dimension}
        found |= {k: _within(found[k], old, new) for k in found.keys() - along}
    return found


def _is_mask(tensor: torch.Tensor) -> bool:
    """Of booleans, of 0 and 1, or of 0 and something that outweighs any score."""
    if tensor.is_complex() or not tensor.numel():
        return False
    values = tensor.double()
    return bool(((values == 0) | (values == 1) | (values <= -1e4)).all())


def _stretched(mask: torch.Tensor, length: int) -> torch.Tensor:
    """Padding stays on its side. A single row is one that lets something through."""
    if length > 1:
        return mask[torch.linspace(0, len(mask) - 1, length).round().long()]
    rows = mask.reshape(len(mask), -1)
    if mask.dtype != torch.bool:
        return mask[rows.double().sum(1).argmax()][None]
    # True may mean either, but where every sequence has the same, that is no padding.
    first, last = (bool((row == row[0]).all()) for row in (rows[0], rows[-1]))
    return mask[-1:] if last and not first else mask[:1]


def _rows(rows: torch.Tensor, length: int, counts_on: bool) -> torch.Tensor:
    if length <= len(rows) or not rows.numel():
        return rows[:length] if rows.numel() else rows.new_zeros(length, *rows.shape[1:])
    steps = rows.double().diff(dim=0) if len(rows) > 1 and not rows.is_complex() else None
    if counts_on and steps is not None and (steps == 1).all():
        return (rows[:1] + torch.arange(length).reshape(-1, *[1] * (rows.dim() - 1))).to(rows.dtype)
    # The new ones come first, so that a graph that stops at the example's length misses its extremes.
    found = torch.cat([_drawn(rows, length - len(rows)), rows])
    if steps is not None and ((steps >= 0).all() or (steps <= 0).all()):
        return found.sort(0, descending=bool((steps < 0).any())).values
    return found


def _drawn(rows: torch.Tensor, count: int) -> torch.Tensor:
    """Repeated rows would tie, and hide a mean over the wrong ones. Real ones lie between two others."""
    generator = torch.Generator().manual_seed(0)
    if not (rows.is_floating_point() or rows.is_complex()):
        return rows.gather(
            0, torch.randint(len(rows), (count, *rows.shape[1:]), generator=generator)
        )
    picked = torch.randint(len(rows), (count,), generator=generator)
    first, second = rows[picked], rows[(picked + 1) % len(rows)] * (1 if len(rows) > 1 else 0.5)
    weights = torch.rand(count, *[1] * (rows.dim() - 1), generator=generator) * 0.8 + 0.1
    mixed = (weights * first + (1 - weights) * second).to(rows.dtype)
    is_whole = first.real == first.real.round()  # Such as the image that a box belongs to.
    return torch.where(mixed.isfinite() & ~is_whole, mixed, first)


def _rolled(rows: torch.Tensor, axis: int) -> torch.Tensor:
    """Rows that come from a single one differ at least in their order. The last is the example's."""
    if (rows.real.double().diff(dim=axis) >= 0).all():
        return rows
    return torch.stack([row.roll(len(rows) - 1 - at, axis - 1) for at, row in enumerate(rows)])


def _within(tensor: torch.Tensor, old: int, new: int) -> torch.Tensor:
    """Whole numbers that may be lengths of an axis, or places on it, shrink with it."""
    is_count = tensor.dtype in (torch.int32, torch.int64) and not _is_mask(tensor)
    if new < old and is_count and tensor.numel() and tensor.max() <= old:
        return tensor.clamp(max=new if tensor.min() > 0 or tensor.max() == old else new - 1)
    return tensor
