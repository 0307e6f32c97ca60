from tvm import te

from conformance.ops.forms.te_expressions import Expr, Tensor, elementwise, number, wide


def lamb_update(
    grad: Tensor,
    v: Tensor,
    m: Tensor,
    param: Tensor,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    step: int,
    weight_decay: float,
    use_weight_decay: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    def next_m(*index: Expr) -> Expr:
        return _blend(wide(m, index), wide(grad, index), beta1)

    def next_v(*index: Expr) -> Expr:
        return _blend(wide(v, index), wide(grad, index) * wide(grad, index), beta2)

    def update(*index: Expr) -> Expr:
        weight = wide(param, index)
        m_hat = next_m(*index) / number(1 - beta1**step, weight)
        v_hat = next_v(*index) / number(1 - beta2**step, weight)
        value = m_hat / (te.sqrt(v_hat) + number(epsilon, weight))
        return value + number(weight_decay, weight) * weight if use_weight_decay else value

    return elementwise(grad, update), elementwise(grad, next_v), elementwise(grad, next_m)


def _blend(old: Expr, new: Expr, beta: float) -> Expr:
    return number(beta, old) * old + number(1 - beta, old) * new
