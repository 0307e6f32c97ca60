"""Resizing, sampling and average pools."""

import math

import reference
from conformance.frontends.aten.call import Call, Rule, same_as
from reference.numerics import Tracked

_SCALES = ("scales", "scales_d", "scales_h", "scales_w")


def _resizing(mode: str, antialias: bool = False) -> Rule:
    def rule(call: Call) -> Tracked:
        x, size = call.operand("self"), call["output_size"]
        scales = [call[name] for name in _SCALES if call[name]]
        scaled = [math.floor(n * by) for n, by in zip(x.shape[2:], scales, strict=False)] == list(
            size
        )
        attrs = {"mode": mode, "antialias": antialias, "align_corners": call["align_corners"]}
        return call.step(
            reference.interpolate,
            x,
            **attrs,
            **({"scale_factor": scales} if scaled else {"size": size}),
        )

    return rule


def _grid_sample(call: Call) -> Tracked:
    return call.step(
        reference.grid_sample,
        call.operand("input"),
        call.operand("grid"),
        mode=("bilinear", "nearest", "bicubic")[call["interpolation_mode"]],
        padding_mode=("zeros", "border", "reflection")[call["padding_mode"]],
        align_corners=call["align_corners"],
    )


RULES: dict[str, Rule] = {
    **{f"upsample_nearest{rank}d": _resizing("nearest") for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{rank}d": _resizing("nearest-exact") for rank in (1, 2, 3)},
    "upsample_linear1d": _resizing("linear"),
    "upsample_bilinear2d": _resizing("bilinear"),
    "upsample_trilinear3d": _resizing("trilinear"),
    "upsample_bicubic2d": _resizing("bicubic"),
    **{
        f"_upsample_{mode}2d_aa": _resizing(mode, True)
        for mode in ("bilinear", "bicubic", "lanczos")
    },
    **{f"grid_sampler_{rank}d": _grid_sample for rank in (2, 3)},
    "avg_pool2d": same_as(reference.avg_pool2d),
    "_adaptive_avg_pool2d": same_as(reference.adaptive_avg_pool2d),
}
