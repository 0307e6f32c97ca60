"""Models for `opconform check --backend inductor`. A comment marks each line that a test looks for."""

import torch
import torch.nn.functional as F
from torch import nn


class Block(nn.Module):
    def __init__(self, step=torch.tanh):
        super().__init__()
        self.norm, self.linear, self.step = nn.LayerNorm(16), nn.Linear(16, 16), step

    def forward(self, x):
        return x + self.step(self.linear(self.norm(x)))


def plain():
    return Block(), torch.randn(4, 16)


def precompiled():
    return torch.compile(Block(), backend="eager"), torch.randn(4, 16)


def scripted():
    return torch.jit.script(nn.Linear(16, 16)), torch.randn(4, 16)


def around(step):
    return nn.Sequential(Block(), Block(step), Block()), torch.randn(4, 16)


class Stateful(nn.Module):
    """It has a graph break, a dict for a result, and each way to keep a state."""

    def __init__(self):
        super().__init__()
        self.block, self.dropout = Block(), nn.Dropout()
        self.register_buffer("mean", torch.zeros(16))
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x, total):
        y = self.dropout(self.block(x))
        self.mean.lerp_(y.mean(0), 0.1)  # write
        torch._dynamo.graph_break()  # break
        self.steps = self.steps + 1
        total += y
        return {"scores": y.softmax(-1), "best": [y.argmax(-1)], "none": None}


def stateful():
    return Stateful(), (torch.randn(4, 16), torch.ones(4, 16))


class Wrapped(nn.Module):
    """It meets `inductor-remainder-rounds-its-product`."""

    def __init__(self):
        super().__init__()
        self.first, self.last = Block(), Block()

    def forward(self, x, time):
        x = self.first(x)
        phase = torch.remainder(time, 3)  # remainder
        return self.last(x + phase)


def known_bug():
    return Wrapped(), (torch.randn(4, 16), torch.rand(4, 16) * 1e9)


class Gate(nn.Module):
    def forward(self, x):
        gate = x.sin()  # first of the pair
        return gate.exp()  # second of the pair


def gated():
    return around(Gate())


def _fuses_wrongly(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.exp.default):
        if node.args[0].target is torch.ops.aten.sin.default:
            node.target = torch.ops.aten.exp2.default


def wrong_fusion():
    import torch._inductor.config

    torch._inductor.config.post_grad_custom_post_pass = _fuses_wrongly
    return gated()


def _refuses(graph):
    raise RuntimeError("this pass is broken")


def broken_compiler():
    import torch._inductor.config

    torch._inductor.config.post_grad_custom_post_pass = _refuses
    return plain()


def silent_fallback():
    found = broken_compiler()
    torch._dynamo.config.suppress_errors = True
    return found


class Uncompiled(Block):
    @torch.compiler.disable
    def forward(self, x):
        return super().forward(x)


def uncompiled():
    return Uncompiled(), torch.randn(4, 16)


def random():
    return around(lambda x: F.dropout(x, 0.5, training=True))


def without_a_rule():
    return around(lambda x: x.median(-1, keepdim=True).values)


class Cancelling(nn.Module):
    def forward(self, x):
        return (x + 1e8) - 1e8


def too_wide():
    return Cancelling(), torch.randn(4, 16)


def _takes_the_examples_length(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mean.dim):
        with graph.inserting_after(node):
            scaled = graph.call_function(torch.ops.aten.div.Tensor)
        node.target, scaled.meta = torch.ops.aten.sum.dim_IntList, dict(node.meta)
        node.replace_all_uses_with(scaled)
        scaled.args = (node, 4)


class Pooled(Block):
    def forward(self, x):
        y = super().forward(x)
        return y.mean(0)  # mean


def dynamic():
    return Pooled(), (torch.randn(4, 16),), ({0: torch.export.Dim("batch")},)


def wrong_at_another_size():
    import torch._inductor.config

    torch._inductor.config.post_grad_custom_post_pass = _takes_the_examples_length
    return dynamic()


def _drops_writes(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default):
        if node.args[0].meta["val"].shape == (16,):
            graph.erase_node(node)


def lost_write():
    import torch._inductor.config

    torch._inductor.config.post_grad_custom_post_pass = _drops_writes
    return stateful()
