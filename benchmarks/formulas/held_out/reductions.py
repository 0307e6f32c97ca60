"""Cross-entropy, logsumexp, cumsum and an embedding bag."""

import math

import torch
import torch.nn.functional as F

from benchmarks.formulas.held_out.case import Case, Tensor, tiles

IGNORE = -100


def logsumexp(x: Tensor) -> Tensor:
    return torch.logsumexp(x.float(), -1)


def _finite_or_zero(top: Tensor) -> Tensor:
    return torch.where(top.isinf(), 0.0, top)


def logsumexp_online(x: Tensor, fault: str = "") -> Tensor:
    top = torch.full((len(x),), 0.0 if fault == "maximum starts at 0" else -math.inf)
    total = torch.zeros(len(x))
    for tile in tiles(x.shape[-1], 256):
        block = x[:, tile].float()
        new_top = torch.maximum(top, block.amax(-1))
        shift = new_top if fault == "no guard for -inf" else _finite_or_zero(new_top)
        if fault != "no rescaling":
            total = total * (top - shift).exp()
        total, top = total + (block - shift[:, None]).exp().sum(-1), new_top
    return _finite_or_zero(top) + total.log()


def logsumexp_split(x: Tensor) -> Tensor:
    shift = _finite_or_zero(x.float().amax(-1))
    parts = [(block.float() - shift[:, None]).exp().sum(-1) for block in x.split(128, -1)]
    return shift + torch.stack(parts).sum(0).log()


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(logits.float(), target, ignore_index=IGNORE)


def cross_entropy_examples() -> tuple[Tensor, ...]:
    target = torch.randint(1024, (32,))
    target[::5] = IGNORE
    return torch.randn(32, 1024).bfloat16(), target


def cross_entropy_fused(logits: Tensor, target: Tensor, fault: str = "") -> Tensor:
    x, kept = logits.float(), target != IGNORE
    if fault == "masked lanes load 0":
        x = F.pad(x, (0, -x.shape[-1] % 128))
    if fault != "no maximum":
        x = x - x.amax(-1, keepdim=True)
    losses = x.exp().sum(-1).log() - x.gather(1, (target * kept)[:, None])[:, 0]
    count = len(target) if fault == "counts ignored rows" else kept.sum()
    return torch.where(kept, losses, 0.0).sum() / count


def cross_entropy_online(logits: Tensor, target: Tensor) -> Tensor:
    kept = target != IGNORE
    x, target = logits[kept].float(), target[kept]
    top, total = torch.full((len(x),), -math.inf), torch.zeros(len(x))
    for block in x.split(256, -1):
        new_top = torch.maximum(top, block.amax(-1))
        shift = _finite_or_zero(new_top)
        total = total * (top - shift).exp() + (block - shift[:, None]).exp().sum(-1)
        top = new_top
    return ((top - x[torch.arange(len(x)), target]) + total.log()).mean()


def cumsum(x: Tensor) -> Tensor:
    return x.cumsum(-1)


def cumsum_doubling(x: Tensor) -> Tensor:
    out, reach = x.clone(), 1
    while reach < x.shape[-1]:
        out = torch.cat((out[:, :reach], out[:, reach:] + out[:, :-reach]), -1)
        reach *= 2
    return out


def cumsum_chunked(x: Tensor, fault: str = "") -> Tensor:
    out, carry = x.new_empty(x.shape), x.new_zeros(len(x), 1)
    for tile in tiles(x.shape[-1], 256):
        block = x[:, tile]
        if fault == "triangular product":
            local = block @ x.new_ones(block.shape[-1], block.shape[-1]).triu()
        else:
            local = cumsum_doubling(block)
        out[:, tile] = carry + local
        carry = local[:, -1:] if fault == "carry overwritten" else carry + local[:, -1:]
        if fault == "float16 carry":
            carry = carry.half().float()
    return out


def embedding_bag(table: Tensor, index: Tensor) -> Tensor:
    return F.embedding_bag(index, table.float(), mode="mean", padding_idx=0).to(table.dtype)


def embedding_bag_loop(table: Tensor, index: Tensor, fault: str = "") -> Tensor:
    dtype = table.dtype if fault == "bfloat16 accumulator" else torch.float32
    total = torch.zeros(len(index), table.shape[-1], dtype=dtype)
    for column in index.T:
        total += torch.where(column[:, None] != 0, table[column], 0.0)
    count = (index != 0).sum(-1, keepdim=True)
    if fault == "counts padding":
        count = torch.full_like(count, index.shape[-1])
    if fault != "empty bag divides by 0":
        count = count.clamp(min=1)
    return (total.float() / count).to(table.dtype)


def embedding_bag_atomic(table: Tensor, index: Tensor) -> Tensor:
    bag, slot = index.nonzero(as_tuple=True)
    total = torch.zeros(len(index), table.shape[-1])
    total.index_add_(0, bag, table[index[bag, slot]].float())
    count = torch.bincount(bag, minlength=len(index)).clamp(min=1)
    return (total * (1 / count[:, None])).to(table.dtype)


CASES = (
    Case(
        logsumexp,
        lambda: (torch.randn(16, 256).half(),),
        ("rows cols",),
        (logsumexp_online, logsumexp_split),
        logsumexp_online,
        {
            "maximum starts at 0": "a row that is all below -104 underflows to -inf",
            "no guard for -inf": "a first block that is all masked gives -inf - -inf, NaN",
            "no rescaling": "the sum is stale once a later block raises the maximum",
        },
    ),
    Case(
        cross_entropy,
        cross_entropy_examples,
        ("rows classes", "rows"),
        (cross_entropy_fused, cross_entropy_online),
        cross_entropy_fused,
        {
            "counts ignored rows": "the mean is over all rows, not those that have a target",
            "no maximum": "exp overflows for a logit above 88.7",
            "masked lanes load 0": "each lane past the last class adds exp(0) to the sum",
        },
    ),
    Case(
        cumsum,
        lambda: (torch.randn(8, 512),),
        ("rows cols",),
        (cumsum_chunked, cumsum_doubling),
        cumsum_chunked,
        {
            "carry overwritten": "the third chunk on gets only the sum of the chunk before it",
            "float16 carry": "the state between float32 chunks is stored in float16",
            "triangular product": "0 × inf makes NaN of the sums before an infinite element",
        },
    ),
    Case(
        embedding_bag,
        lambda: (torch.randn(100, 64).bfloat16(), torch.randint(100, (16, 12))),
        ("words dim", "bags length"),
        (embedding_bag_loop, embedding_bag_atomic),
        embedding_bag_loop,
        {
            "bfloat16 accumulator": "rounds to 8 bits after each row, so long bags stall",
            "counts padding": "the mean is over all slots, not those that hold a word",
            "empty bag divides by 0": "a bag of nothing but padding gives NaN, not 0",
        },
    ),
)
