import numpy as np

import reference
from conformance.core.op import Input, Op, Space
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from reference.numerics import Array

_NAMES = ("grad", "v", "m", "param")


def _draw(draw: Draw) -> dict[str, Array]:
    axes = draw.axes("grad")
    if not draw.long(axes, reduced=False):
        draw.spread(axes)
    grad, v, m, param = (draw.reals(name) for name in _NAMES)
    state = draw.choice(("any", "first step", "any", "small gradients", "cancelling", "any"))
    beta1 = draw.attrs["beta1"]
    if state == "first step":
        draw.note("exact zeros")
        v, m = np.zeros_like(v), np.zeros_like(m)
        grad = np.where(draw.rng.random(grad.shape) < 0.2, 0, grad)
    elif state == "small gradients":
        # Here epsilon is a large part of the denominator.
        draw.note("every magnitude")
        size = draw.choice((1e-2, 1e-4, 1e-6, 1e-8))
        grad, v, m = grad * size, v * size**2, m * size
    elif state == "cancelling" and beta1:
        draw.note("cancellation")
        m = -grad * (1 - beta1) / beta1
    return {"grad": grad, "v": np.abs(v), "m": m, "param": param}


OP = Op(
    reference.lamb_update,
    inputs=dict.fromkeys(_NAMES, Input()),
    spaces=[
        Space(
            [dict.fromkeys(_NAMES, shape) for shape in [(2, 3), (2,)]],
            {
                "beta1": (0.9, 0.0),
                "beta2": (0.999, 0.5),
                "epsilon": (1e-6, 1e-8, 0.0),
                # At the last, 1 − 0.999ᵗ is within 1e-5 of 1 but not yet 1 in float32.
                "step": (1, 7, 12_000),
                "weight_decay": (0.01, 0.0),
                "use_weight_decay": (True, False),
            },
        )
    ],
    draw=_draw,
    forms=forms_in("optimizers", "pytorch", "te"),
    opsets=(9,),
    continuous={"beta1": (0.5, 0.99), "beta2": (0.9, 0.9999), "epsilon": (1e-12, 1e-3)},
    further=[
        Space(
            [dict.fromkeys(_NAMES, shape) for shape in [(2, 3, 4, 5), ()]],
            {
                "beta1": (0.95, 0.5),
                "beta2": (0.98, 0.0),
                "epsilon": (1e-3, 1e-12),
                "step": (2, 1100, 65_537),
                "weight_decay": (0.1,),
            },
        )
    ],
)
