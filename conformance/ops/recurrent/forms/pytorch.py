"""The functions that `nn.LSTM`, `nn.GRU` and `nn.RNN` call, with ONNX's weights put in their order."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from conformance.core.outcome import Declined

_MOST_COMPILED_STEPS = 9


def lstm(
    initial_h: Tensor | None,
    initial_c: Tensor | None,
    peepholes: Tensor | None,
    activations: Sequence[str],
    input_forget: bool,
    **others: Any,
) -> tuple[Tensor, ...]:
    if peepholes is not None or input_forget or tuple(activations) != ("sigmoid", "tanh", "tanh"):
        raise Declined("PyTorch's LSTM has no peepholes, coupled gates or other activations")
    return _layer(torch.lstm, (0, 2, 3, 1), [initial_h, initial_c], **others)


def gru(
    initial_h: Tensor | None, activations: Sequence[str], linear_before_reset: bool, **others: Any
) -> tuple[Tensor, ...]:
    if not linear_before_reset or tuple(activations) != ("sigmoid", "tanh"):
        raise Declined("PyTorch's GRU resets after its product, and has no other activations")
    return _layer(torch.gru, (1, 0, 2), [initial_h], **others)


def rnn(initial_h: Tensor | None, activations: Sequence[str], **others: Any) -> tuple[Tensor, ...]:
    functions: dict[tuple[str, ...], Any] = {("tanh",): torch.rnn_tanh, ("relu",): torch.rnn_relu}
    if tuple(activations) not in functions:
        raise Declined("PyTorch's RNN has only tanh and relu")
    return _layer(functions[tuple(activations)], (0,), [initial_h], **others)


def _layer(
    function: Any,
    order: Sequence[int],
    initial: Sequence[Tensor | None],
    input: Tensor,
    weight: Tensor,
    recurrence: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    direction: str,
    batch_first: bool,
    alphas: Sequence[float],
    betas: Sequence[float],
    clip: float | None,
    sequence: bool,
) -> tuple[Tensor, ...]:
    if clip is not None or direction == "reverse" or not sequence:
        raise Declined("PyTorch's layers never clip, run only backwards, or leave out the sequence")
    steps = input.shape[1 if batch_first else 0]
    if torch.compiler.is_dynamo_compiling() and steps > _MOST_COMPILED_STEPS:
        raise Declined("torch.compile writes out every step, and would take minutes")
    ways, width = 1 + (direction == "bidirectional"), int(recurrence.shape[-1])
    zeros = input.new_zeros(ways, input.shape[0 if batch_first else 1], width)
    start = [zeros if x is None else x.transpose(0, 1) if batch_first else x for x in initial]
    parameters = [
        _reordered(each[way], order, width)
        for way in range(ways)
        for each in (weight, recurrence, *_halves(bias, len(order) * width))
    ]
    # Whether it has biases, its layers, its dropout, whether it trains, and whether it runs both ways.
    settings = (bias is not None, 1, 0.0, False, ways == 2)
    if lengths is None:
        every, *last = function(input, _state(start), parameters, *settings, batch_first)
    else:
        rows = pack_padded_sequence(input, lengths.long(), batch_first, enforce_sorted=False)
        start = [each.index_select(1, rows.sorted_indices) for each in start]
        data, *last = function(rows.data, rows.batch_sizes, _state(start), parameters, *settings)
        last = [each.index_select(1, rows.unsorted_indices) for each in last]
        every, _ = pad_packed_sequence(PackedSequence(data, *rows[1:]), batch_first, 0.0, steps)
    every = every.reshape(*every.shape[:2], ways, width)
    if batch_first:
        return every, *(each.transpose(0, 1) for each in last)
    return every.transpose(1, 2), *last


def _halves(bias: Tensor | None, rows: int) -> tuple[Tensor, ...]:
    return () if bias is None else (bias[:, :rows], bias[:, rows:])


def _reordered(gates: Tensor, order: Sequence[int], width: int) -> Tensor:
    return torch.cat([gates[at * width : (at + 1) * width] for at in order])


def _state(parts: Sequence[Tensor]) -> Any:
    return parts[0] if len(parts) == 1 else parts
