"""Fourier transforms and mel bands."""

import numpy as np

from conformance.frontends.onnx.node import Node, Rule
from reference.numerics import Array, Tracked, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import narrowed, picked, read, wide
from reference.uncatalogued.signals import dft, mel_weights


def _dft(node: Node) -> Tracked:
    """The signal is cut or filled with zeros. Of a real one, half of the spectrum mirrors the other."""
    is_inverse, is_half = node.attrs["inverse"], node.attrs["onesided"]
    parts, axis = node[0].shape[-1:], node.setting("axis", 2)
    axis = domain.axis("axis", -2 if axis is None else np.ravel(axis)[0], len(node[0].shape))
    domain.require(axis < len(node[0].shape) - 1, "its axis holds the parts of complex numbers")
    wanted = "a complex spectrum" if is_inverse else "a real signal"
    domain.require(not is_half or parts == (1 + is_inverse,), f"a one-sided DFT takes {wanted}")
    x = _complex(node[0]).moved(lambda array: np.moveaxis(array, axis, -2))
    usual = 2 * (x.shape[-2] - 1) if is_half and is_inverse else x.shape[-2]
    places = np.arange(count := _length(node, 1, "dft_length", usual))
    if is_half and is_inverse:
        x = _taken(x, np.minimum(places, count - places))
        x = picked((2 * places > count)[:, None] & [False, True], -x, x)
        found: Tracked = node.step(dft, x, inverse=True)[..., :1]
    else:
        found = node.step(dft, _taken(x, places), inverse=bool(is_inverse))
        found = found[..., : count // 2 + 1, :] if is_half else found
    return found.moved(lambda array: np.moveaxis(array, -2, axis))


def _stft(node: Node) -> Tracked:
    x, window = read(wide(node.p), "signal", node[0]), node[2]
    x = x[..., None] if len(x.shape) == 2 else x
    domain.has_rank("signal", x, 3)
    is_half = node.attrs["onesided"]
    domain.require(not is_half or x.shape[-1] == 1, "a one-sided STFT takes a real signal")
    count = _length(node, 3, "frame_length", window.value.size if window else x.shape[1])
    domain.require(count <= x.shape[1], "its signal is shorter than a frame")
    starts = np.arange(0, x.shape[1] - count + 1, _length(node, 1, "frame_step", 0))
    frames = x[:, starts[:, None] + np.arange(count)]
    if window:
        domain.has_shape("window", window, (count,))
        frames = multiply(frames, window[:, None])
    found = narrowed(dft.formula(x.p, _complex(frames)), node.p)
    return found[..., : count // 2 + 1, :] if is_half else found


def _length(node: Node, at: int, name: str, usual: int) -> int:
    found = usual if node.plain(at) is None else int(np.ravel(node.plain(at))[0])
    domain.require(found > 0, f"its {name} must be positive, not {found}")
    return found


def _complex(x: Tracked) -> Tracked:
    is_signal = len(x.shape) > 1 and x.shape[-1] in (1, 2)
    domain.require(is_signal, f"its signal must end in an axis of 1 or 2, not {x.shape}")
    return picked(np.arange(2) < x.shape[-1], x, 0)


def _taken(x: Tracked, places: Array) -> Tracked:
    """With zeros past its end."""
    domain.require(x.shape[-2], "its signal is empty")
    return picked((places < x.shape[-2])[:, None], x[..., places % x.shape[-2], :], 0)


def _mel_weight_matrix(node: Node) -> Tracked:
    p = node.precision("output_datatype")
    is_known = all(getattr(x, "is_exact", True) for x in node.inputs)
    domain.require(is_known, "its input must be known exactly")
    return mel_weights(p or node.p, *(np.ravel(node.plain(at))[0].item() for at in range(5)))


RULES: dict[str, Rule] = {"DFT": _dft, "STFT": _stft, "MelWeightMatrix": _mel_weight_matrix}
