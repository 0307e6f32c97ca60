"""Which made-up answers each ledger entry may excuse. See test_narrowness.py."""

from conformance.core.dtypes import FLOATS

# These read memory that they never wrote or do not own, and that can hold anything.
ANYTHING = {
    "tvm-never-writes-an-empty-sum",
    "tvm-never-writes-an-empty-fused-loss",
    "tvm-never-writes-an-empty-class-loss",
    "tvm-3-d-nll-loss-picks-other-elements",
    "tvm-3-d-nll-loss-gains-axes",
    "tvm-bfloat16-topk-writes-past-its-output",
    "ort-large-output-padding-gives-garbage",
    "ort-never-writes-an-empty-product",
    "ort-never-writes-an-empty-integer-product",
    "ort-never-writes-the-state-after-no-steps",
    "ort-reflects-memory-into-a-cut",
    "tvm-slices-before-a-dynamic-axis",
    "openvino-never-writes-attention-without-keys",
}

# The made-up answers that are the bug's own on that input, by case. The test needs each of them.
PRODUCES = {
    "torch-avx512-gelu-of-inf-is-nan": {"witness": "low"},  # inf − inf is NaN.
    "torch-quantizes-a-huge-value-to-the-other-end": {"witness": "zeros"},
    "ort-float8-overflow-is-nan": {"witness": "NaN"},
    "openvino-quantizes-by-a-range": {"witness": "zeros"},
    "ort-grid-sample-loses-a-far-border": {"witness": "zeros"},
    "ort-recurrent-softplus-overflows": {"witness": "inf"},
    "ort-rnn-rectifies-nan": {"witness": "zeros"},
    # The logarithm of a sigmoid that is 0, or of 1 − s where s is 1 or a rounding above it.
    "dynamo-logsigmoid-is-log-of-sigmoid": {"witness": "inf", "saturated float16": "inf"},
    "torchscript-bce-is-log-of-sigmoid": {"witness": "inf NaN", "saturated float16": "inf"},
    # The same, or of a sigmoid that has no correct digit, which moves the loss either way.
    "ort-small-sigmoid-spoils-bce": {
        "witness": "inf high low",
        "saturated float32": "inf low",
        "saturated float16": "low",
        "saturated bfloat16": "inf",
    },
    # A sum passes 65,504.
    "torch-nll-loss-sums-in-16-bits": {"witness": "inf", "wide float16": "inf"},
    "inductor-rounds-a-loss-before-it-divides": {"witness": "-inf", "wide float16": "inf"},
    "topi-nll-loss-sums-in-16-bits": {"witness": "inf"},
    "torch-smoothing-overflows-float16": {"witness": "inf"},
    "torch-mean-bag-overflows-float16": {"witness": "inf", "large float16": "inf"},
    "torch-batchmean-overflows-float16": {"witness": "inf", "long float16": "inf"},
    "torch-weighted-l1-overflows-float16": {"witness": "inf"},
    "torch-logsumexp-overflows-float16": {"witness": "inf", "flat float16": "inf"},
    # The same, and a sum of 4,096 ones stalls at 2,048.
    "tvm-softmax-sums-in-16-bits": {"witness": "doubled", "wide float16": "inf"},
    # That stall is a tie, so terms that are one rounding high go on adding up.
    "tvm-sums-in-16-bits": {"witness": "low", "long float16": "inf"},
    # The divisor is inf.
    "torch-long-float16-mean-bag-is-zero": {"witness": "zeros"},
    "float16-mean-gradient-is-zero": {"witness": "zeros", "long float16": "zeros"},
    # The whole result is below the absolute error, which is two or three steps of a quantized one.
    "tvm-log1p-spoils-weighted-bce": {"witness": "zeros"},
    "ort-small-sigmoid-loses-its-digits": {"witness": "zeros"},
    "ort-quantized-sigmoid-tail": {"witness": "zeros doubled low"},
    # Unwritten memory, divided by a count of 0 or by 1.
    "tvm-never-writes-an-empty-pool": {"witness": "inf -inf"},
    "tvm-never-writes-a-box-without-samples": {"witness": "inf -inf NaN 1,000"},
    # The answer that the entry's title names.
    "exported-remainder-rounds-its-product": {"witness": "zeros"},
    "tvm-remainder-rounds-its-product": {"witness": "zeros"},
    "inductor-remainder-rounds-its-product": {"witness": "zeros"},
    "torch-remainder-overflows-its-quotient": {"witness": "NaN"},
    "dynamo-mean-gradient-is-not-divided": {"witness": "doubled"},
    "dynamo-drops-a-small-epsilon": {"witness": "NaN"},
    "torch-func-bce-gradient-is-nan-at-minus-inf": {"witness": "NaN"},
    "torchvision-outside-samples-read-pixel-0": {"witness": "NaN"},
    "ort-outside-samples-read-pixel-0": {"witness": "NaN"},
    "torch-kl-of-a-masked-class-is-nan": {
        "witness": "NaN",
        **{f"masked {dtype}": "NaN" for dtype in FLOATS},
    },
    "torch-kl-of-a-log-target-of-minus-inf-is-nan": {
        "witness": "NaN",
        **{f"masked log {dtype}": "NaN" for dtype in FLOATS},
    },
    "torchscript-kl-drops-nan-targets": {"witness": "zeros"},
    "ort-mean-of-nothing-is-zero": {"witness": "zeros"},
    "tvm-relu-of-nan-is-zero": {"witness": "zeros"},
    "tvm-keeps-nothing-at-threshold-0": {"witness": "nothing", "at 0 float32": "nothing"},
    "tvm-default-score-threshold-is-0": {"witness": "nothing"},
    "tvm-never-suppresses-scores-up-to-0": {"witness": "everything"},
    "torchscript-nms-is-float32": {"witness": "others"},
    "batched-nms-rounds-shifted-boxes": {"witness": "everything"},
    "torchscript-batched-nms-step-is-float32": {"witness": "everything"},
}

# The witnesses give one row, which is not judged: it may take in the lost bag's indices, or only
# its size. The cases of real sizes have the other rows.
PRODUCES |= {
    f"{by}-2-d-bags-obey-include-last-offset": {
        "witness": "zeros 1,000 NaN inf -inf negated doubled high low"
    }
    for by in ("torch", "exported")
}

# The whole result is below the absolute error, which is a few roundings of 1.
PRODUCES |= {
    name: {"witness": "zeros negated doubled high low"}
    for name in (
        "tvm-tanh-loses-small-values",
        "tvm-softplus-loses-small-values",
        "ort-elu-loses-small-values",
        "tvm-elu-loses-small-values",
        "exported-log1p-is-log-of-a-sum",
        "dynamo-expm1-is-a-difference",
        "tvm-expm1-is-a-difference",
        "torch-16-bit-erf-loses-small-values",
        "inductor-erf-loses-small-values",
        "openvino-erf-loses-small-values",
        "openvino-elu-loses-small-values",
        "openvino-softplus-can-be-negative",
    )
}
PRODUCES["ort-float64-sine-errs-near-its-zeros"] = {"witness": "high low"}

# The answer that the entry's title names.
PRODUCES |= {
    name: {"witness": answers}
    for name, answers in {
        "tvm-clip-lets-the-minimum-win": "negated",
        "torchscript-truncates-through-int64": "-inf zeros",
        "tvm-aligned-resize-to-one-pixel-is-nan": "NaN",
        "torch-scattered-mean-rounds-its-sum": "inf",
        "torch-normalize-keeps-its-norm-in-float16": "NaN",
        "topi-softplus-overflows-float16": "inf",
        "onnx-defines-softplus-naively": "inf",
        "torch-soft-cross-entropy-overflows-float16": "inf",
        "tvm-transposed-convolution-multiplies-its-gaps": "NaN",
        "torch-norms-square-the-mean": "NaN",
        "torch-attention-takes-nan-for-masked": "zeros",
        "exported-boolean-mask-hides-nan": "zeros",
        "onnx-defines-logsumexp-without-a-shift": "inf",
        "tvm-logsumexp-of-an-infinity-is-nan": "NaN",
        "ort-logsumexp-loses-a-row-that-starts-masked": "-inf",
        "ort-far-bicubic-sample-is-nan": "NaN",
        "inductor-norms-square-the-mean": "NaN",
        "inductor-outside-taps-read-pixel-0": "NaN",
        "openvino-exp-gives-up-early": "inf doubled",
        "openvino-limits-lose-nan": "zeros",
        "openvino-mean-of-nothing-is-zero": "zeros",
        "openvino-x-over-x-is-not-one": "zeros",
        "openvino-integers-pass-through-float32": "zeros",
        "openvino-8-bit-integers-saturate": "zeros",
        "openvino-gives-one-index-of-no-boxes": "one",
        "openvino-roi-max-starts-from-zero": "zeros",
        "openvino-box-without-samples-is-nan": "NaN",
        "openvino-outside-samples-read-pixel-0": "NaN",
        "openvino-ignores-antialias": "zeros",
        "openvino-drops-a-score-of-minus-inf": "nothing",
    }.items()
}

PRODUCES["openvino-sigmoid-flushes-early"] = {
    "witness": "zeros",
    "bce_with_logits generated float32": "inf NaN",
}

# The same, on any case that meets the entry.
ALWAYS = {
    "torch-bfloat16-convolution-pairs-an-odd-channel": "NaN",
    "inductor-variance-of-one-nan-is-zero": "zeros",
    "tvm-export-variance-of-too-few-is-nan": "NaN",
    "inductor-float16-mean-gradient-is-zero": "zeros",
    "tvm-export-pool-indices-are-zeros": "zeros",
    "ort-1-d-resize-reads-other-images": "NaN",
    "torch-attention-without-keys-spreads-nan": "NaN",
    "exported-additive-mask-gives-nan": "NaN",
    "ort-attention-masks-with-the-lowest-number": "zeros",
    "exported-attention-roots-a-negative-scale": "NaN zeros",
}

_ANY_VALUE = "zeros 1,000 NaN inf -inf negated doubled high low"

# These excuse more than their bug produces: the model bounds the fault, and does not follow it.
# A case is named by its last two words: its kind and its dtype.
WIDER = {
    # The statistics have no correct digit, so their inverse root has no bound.
    **{
        name: {"witness": _ANY_VALUE}
        for name in (
            "torch-norms-keep-statistics-in-16-bits",
            "onnx-defines-group-norm-in-one-pass",
            "tvm-group-norm-is-one-pass",
            "torch-channels-last-group-norm-is-one-pass",
            "ort-layer-norm-is-one-pass",
        )
    },
    "tvm-norms-work-in-16-bits": {
        "witness": _ANY_VALUE,
        "plain float16": "high low",
        "single bfloat16": "high low",
    },
    # The point may be on another pixel.
    **{
        name: {
            "witness": _ANY_VALUE,
            "plain bfloat16": "zeros doubled high low",
            "plain float16": "high low",
            **dict.fromkeys(("far bfloat16", "far float16"), "zeros negated doubled high low"),
        }
        for name in ("torch-grid-sample-works-in-16-bits", "topi-grid-sample-mixes-dtypes")
    },
    # At a point so far outside, any value.
    **{
        name: dict.fromkeys(("witness", "generated bfloat16"), _ANY_VALUE)
        for name in (
            "torch-16-bit-grid-sample-wraps-far-points",
            "topi-grid-sample-overflows-far-outside",
            "ort-grid-sample-overflows-far-outside",
        )
    },
    # Each term of a sum in 16 bits may be anywhere within its own bound.
    "tvm-products-add-in-16-bits": {
        "witness": "low",
        "plain bfloat16": "zeros negated doubled high low",
        "plain float16": "high low",
    },
    "tvm-softmax-sums-in-16-bits": {"plain bfloat16": "high low", "plain float16": "high low"},
    "tvm-sums-in-16-bits": {"plain bfloat16": "low"},
    # Where it reads past the grid, any shape. In 16 bits its points are rounded too.
    "tvm-export-reads-the-grid-channels-first": {
        **dict.fromkeys(("generated float16", "generated float32"), "another shape"),
        **dict.fromkeys(("far float32", "far float64"), "another shape"),
        **dict.fromkeys(("far float16", "far bfloat16"), "another shape zeros doubled high low"),
    },
    # Also NaN where the true result is infinite, and no gap meets the pixel.
    "tvm-transposed-convolution-multiplies-its-gaps": {"witness": "low"},
    # The order of the additions is not known.
    "torch-bag-gradient-adds-in-16-bits": {"witness": "zeros 1,000 negated doubled high low"},
    "ort-float16-attention-adds-in-16-bits": {
        "witness": "zeros 1,000 negated doubled high low",
        "plain float16": "zeros doubled high low",
    },
    # The indices, or the batch of an empty product, are not predicted.
    "ort-max-pool-has-no-index-for-the-lowest": {
        "witness": "zeros 1,000 NaN negated doubled high low"
    },
    "ort-empty-product-loses-a-batch": {"witness": "another shape"},
    "torchvision-roi-align-stays-in-float16": {"plain float16": "high low"},
    # What a loss or its gradient makes of the wrong softmax is not predicted, where NaN is true.
    "openvino-softmax-does-not-spread-nan": dict.fromkeys(
        ("witness", "nan float16", "nan float32", "nan float64"), "zeros 1,000 inf -inf"
    ),
    # From the fourth image on, it reads past its constant.
    "openvino-adds-a-row-constant-by-image": {"plain float16": "zeros low"},
    # The scores of the masked query are added to the lowest number, and may overflow.
    "dynamo-fully-masked-query-sees-every-key": dict.fromkeys(
        ("witness", "generated float16"), "1,000 NaN inf -inf"
    ),
}
