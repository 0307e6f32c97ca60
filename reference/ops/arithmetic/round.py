import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.selections import stepped


@Definition
def round(p: Precision, input: Values, *, decimals: int = 0) -> Tracked:
    """The nearest multiple of `10^−decimals`. A half goes to the even one.

    Domain: any input.

    Bound: exact without decimals. With them, the scaling is rounded and may overflow, and a scaled
    value that close to a half may go either way.
    """
    x = read(p, "input", input)
    if not domain.whole("decimals", decimals):
        return stepped(np.rint, x)
    scale = Tracked.constant(p, p.work(10) ** abs(decimals))
    scale = scale.within(p.u * scale.size)  # A kernel may hold its reciprocal.
    there, back = (multiply, divide) if decimals > 0 else (divide, multiply)
    return back(stepped(np.rint, there(x, scale)), scale)
