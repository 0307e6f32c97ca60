from torch import Tensor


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
    next_m = beta1 * m + (1 - beta1) * grad
    next_v = beta2 * v + (1 - beta2) * (grad * grad)
    m_hat, v_hat = next_m / (1 - beta1**step), next_v / (1 - beta2**step)
    update = m_hat / (v_hat.sqrt() + epsilon)
    return update + weight_decay * param if use_weight_decay else update, next_v, next_m
