"""Fourier transforms, windows, and the nodes that carry a state along a sequence."""

import numpy as np
import pytest

from tests.frontends.fused.nodes import normal, pinned
from tests.frontends.long_tail.nodes import named, node

pytestmark = [pytest.mark.slow, pinned]

TONE = np.cos(0.3 * np.arange(4096, dtype=np.float32))[None, :, None] + normal(1, 4096, 1) / 1000
HANN = np.hanning(512).astype(np.float32)
RIGHT = [
    node("DFT", normal(2, 4096, 1)),
    node("DFT", TONE, onesided=1),
    node("DFT", normal(2, 64, 2, dtype=np.float64), inverse=1),
    node("DFT", normal(2, 3, 10, 2), axis=2),
    node("DFT", normal(5, 3, 2), 8, -3, opset=20),
    node("DFT", normal(2, 9, 1), 4, opset=20, inverse=1),
    node("DFT", normal(2, 33, 2), opset=20, inverse=1, onesided=1),
    node("DFT", normal(2, 4, 2), 7, opset=20, inverse=1, onesided=1),
    node("STFT", normal(1, 16000, 1), 160, HANN),
    node("STFT", normal(2, 40, 2), 7, None, 12, onesided=0),
    node("HannWindow", 400),
    node("HammingWindow", 25, periodic=0, output_datatype=11),
    node("BlackmanWindow", 512),
    node("MelWeightMatrix", 80, 400, 16000, np.float32(0), np.float32(8000)),
    node("MelWeightMatrix", 40, 2048, 22050, np.float32(125), np.float32(7600)),
    node(
        "CausalConvWithState", normal(2, 3, 9), normal(3, 1, 4), normal(3), outputs="ys", opset=27
    ),
]


@pytest.mark.parametrize(**named(RIGHT))
def test_onnxruntime_conforms_and_a_small_fault_does_not(one):
    one.holds()


def as_pairs(spectrum):
    return np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [400, 401, 1500])
def test_a_transform_of_any_length_conforms_in_float32(length):
    import torch

    for signal in (normal(1, length, 1), TONE[:, :length], np.ones((1, length, 1), np.float32)):
        one, spectrum = node("DFT", signal), torch.fft.fft(torch.tensor(signal[..., 0])).numpy()
        assert one.symptoms([as_pairs(spectrum)]) == []
        assert one.symptoms([as_pairs(spectrum * 1.001)])


# Each is a fault of onnxruntime's, beside numpy's answer.
@pytest.mark.parametrize(
    ("one", "true", "symptom"),
    [
        # Bluestein's chirp rounds angles of up to πn.
        (node("DFT", normal(1, 1000, 1)), np.fft.fft, "inaccurate"),
        # Its 1/n is float32.
        (node("DFT", normal(1, 3, 1, dtype=np.float64), inverse=1), np.fft.ifft, "value"),
    ],
    ids=["long", "float64"],
)
def test_onnxruntime_loses_digits_where_the_length_is_no_power_of_two(one, true, symptom):
    assert [each[1] for each in one.symptoms(one.run())] == [symptom]
    spectrum, x = true(one.given["x0"][..., 0]), one.given["x0"]
    assert one.symptoms([np.stack([spectrum.real, spectrum.imag], -1).astype(x.dtype)]) == []


def test_onnxruntime_does_not_mirror_the_last_bin_of_a_short_half_spectrum():
    one = node("DFT", np.float32([[[1, 0], [2, 0]]]), 4, opset=20, inverse=1, onesided=1)
    assert one.symptoms(one.run())
    assert one.symptoms([np.fft.irfft(np.float32([[[1], [2]]]), 4, 1)]) == []


def linear_attention(update, tokens, width, past=False, by_key=False, repeats=False, **attrs):
    """Of two heads, with two queries each."""
    steps = np.arange(tokens) * (not repeats)
    keys = normal(1, tokens, 2, width)[:, steps]
    keys = (keys / np.linalg.norm(keys, axis=-1, keepdims=True)).reshape(1, tokens, -1)
    decay = -np.abs(normal(1, tokens, 2 * width if by_key else 2, scale=0.02))[:, steps]
    return node(
        "LinearAttention",
        *(normal(1, tokens, 4 * width), keys, normal(1, tokens, 12, seed=1)[:, steps]),
        normal(1, 2, width, 6) if past else None,
        decay if "gated" in update else None,
        np.abs(np.tanh(normal(1, tokens, 2, seed=2))) if "delta" in update else None,
        **{"q_num_heads": 4, "kv_num_heads": 2, "update_rule": update, **attrs},
        outputs="ys",
        opset=27,
    )


@pytest.mark.parametrize("update", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention_is_sharp_over_hundreds_of_tokens(update):
    linear_attention(update, 300, 64).holds()
    linear_attention(update, 1, 8, past=True, by_key=True, scale=0.5).holds()
    repeating = linear_attention(update, 300, 8, repeats=True)
    assert repeating.symptoms(repeating.run()) == []


@pytest.mark.parametrize(
    ("one", "reason"),
    [
        (node("DFT", normal(2, 8, 3)), "must end in an axis of 1 or 2"),
        (node("DFT", normal(2, 8, 2), onesided=1), "takes a real signal"),
        (node("DFT", normal(2, 8, 2), axis=2), "holds the parts of complex numbers"),
        (node("DFT", normal(2, 8, 2), 0), "dft_length must be positive"),
        (node("STFT", normal(1, 600, 1), 0, HANN), "frame_step must be positive"),
        (node("STFT", normal(1, 600, 1), 4, HANN, 500), "window must have shape (500,)"),
        (node("STFT", normal(1, 60, 1), 4, HANN), "shorter than a frame"),
        (node("HannWindow", 8, alpha=0.3), "HannWindow has no alpha"),
        (linear_attention("delta", 3, 4, q_num_heads=3), "3 heads do not divide"),
        (linear_attention("delta", 3, 4, update_rule="gated"), "gated needs decay"),
    ],
    ids=range(10),
)
def test_a_malformed_node_gets_a_reason(one, reason):
    assert reason in one.refusal()
