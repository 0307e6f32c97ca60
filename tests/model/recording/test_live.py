"""A module that lives in the caller's process is checked as it is there, and is left as it was."""

import copy
import importlib
import os
import sys
import threading

import pytest
import torch

from conformance.core.errors import UsageError
from conformance.model.recording.live import live_model
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import TorchModel

pytestmark = pytest.mark.slow
FACTOR = 2.0
X = torch.linspace(-1, 2, 6).reshape(2, 3)


class Doubled(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return 2 * x

    @staticmethod
    def backward(context, gradient):
        return 2 * gradient


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(3, 3)

    def forward(self, x):
        assert x.dim() == 2
        return Doubled.apply(self.linear(x).sigmoid()) * FACTOR


@pytest.fixture
def worker(pool):
    return ModelWorker(pool, 60)


def output_in(worker, model):
    worker.reset(model)
    return worker.ask("whole", "eager", model, 1.0, ()).outputs["output"]


def assert_arrives(worker, module):
    found = output_in(worker, live_model(module, [X], None, 0))
    assert found == pytest.approx(module.eval()(X).detach().numpy(), abs=1e-6)


def test_each_check_sees_the_module_and_its_globals_as_they_are_then(worker, monkeypatch):
    assert_arrives(worker, module := Scaled())
    process = worker.pool.call("the model", "os:getpid")
    module.linear.weight.data.neg_()
    assert_arrives(worker, module)
    monkeypatch.setattr(sys.modules[__name__], "FACTOR", 5.0)
    assert_arrives(worker, module)

    class Local(Scaled):
        def forward(self, x):
            return super().forward(x) + 1

    assert_arrives(worker, local := Local())
    del Local.forward
    assert_arrives(worker, local)
    assert worker.pool.call("the model", "os:getpid") == process


@pytest.mark.filterwarnings("ignore")
def test_hooks_lambdas_and_modules_that_refuse_pickle_arrive(worker):
    shift, layer = torch.tensor(3.0), torch.nn.Linear
    module = torch.nn.Sequential(
        torch.nn.utils.parametrizations.weight_norm(layer(3, 3)),
        torch.nn.utils.weight_norm(layer(3, 3)),
        torch.jit.trace(layer(3, 3), X),
    )
    module.register_forward_hook(lambda _, args, output: output + shift)
    aten, negated = torch.ops.aten, torch.ops.aten.neg.default
    module.register_forward_hook(lambda _, args, y: negated(aten.exp(torch.ops.aten.sin(y))))
    assert_arrives(worker, module)


def test_calls_keep_their_lines_and_the_module_is_left_alone(worker):
    module = torch.nn.Sequential(Scaled(), torch.nn.BatchNorm1d(3), torch.nn.Dropout())
    module(X).sum().backward()
    weights, state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    worker.reset(model := live_model(module, [X], None, 7))
    call = next(c for c in worker.ask("tracing", "trace", model).calls if c.op == "sigmoid")
    assert os.path.samefile(call.place.file, __file__)
    assert call.place.line == Scaled.forward.__code__.co_firstlineno + 2
    torch.testing.assert_close([module.state_dict(), torch.get_rng_state()], [weights, state])
    assert module.training
    assert all(each.grad is not None for each in module.parameters())
    file = model.saved.file
    del model
    assert not os.path.exists(file)


@pytest.mark.nightly
def test_an_edited_file_is_read_again(worker, tmp_path):
    for name in ("relu", "neg"):
        (file := tmp_path / "edited.py").write_text(
            f"import torch\nclass M(torch.nn.Module):\n    def forward(self, x): return x.{name}()\n"
            "def build(): return M(), torch.ones(1)"
        )
        found = output_in(worker, TorchModel(str(file), "build", 0))
        assert found == getattr(torch.ones(1), name)().numpy()


@pytest.mark.nightly
def test_a_file_whose_globals_cannot_be_sent_is_imported_and_named(worker, tmp_path, monkeypatch):
    (tmp_path / "guarded.py").write_text("import threading\nLOCK = threading.Lock()\nSHIFT = 2")
    monkeypatch.syspath_prepend(tmp_path)
    guarded, module = importlib.import_module("guarded"), Scaled()
    module.register_forward_hook(lambda _, args, output: output + guarded.SHIFT)
    assert_arrives(worker, module)
    (note, *_) = worker.ask("tracing", "trace", live_model(module, [X], None, 0)).notes
    assert note.endswith("guarded.")


def test_what_cannot_be_sent_is_refused():
    (module := Scaled()).lock = threading.Lock()
    with pytest.raises(UsageError, match=r"Scaled cannot be sent.*lock.*FILE.py:FUNC"):
        live_model(module, [X], None, 0)
    with pytest.raises(UsageError, match="needs an example"):
        live_model(Scaled(), [], None, 0)
    with pytest.raises(UsageError, match=r"not a torch.nn.Module"):
        live_model(len, [X], None, 0)
