import onnx
import pytest

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import StageError
from conformance.inputs.strategies import stream
from conformance.ledger.matching import Ledger
from conformance.search.judged import Subject
from conformance.search.search import Search
from conformance.workers.pool import Pool
from tests.helpers import case

pytestmark = pytest.mark.slow

KL = case("kl_div", attrs={"reduction": "sum"}, input=[-1, -2], target=[0.5, 0.5])
BCE = case("bce_with_logits", input=[1, 2], target=[0, 1])


def program(case, backend, opset=None):
    return Program(case.variant(), Target(REGISTRY.backends[backend], opset))


@pytest.mark.parametrize(("backend", "opset"), [("ort-torchscript", 9), ("ort-dynamo", 21)])
def test_a_model_has_the_opset_asked_for_and_dynamic_shapes(backend, opset, pool):
    model = onnx.load_from_string(pool.model(program(KL, backend, opset)))
    assert {entry.domain: entry.version for entry in model.opset_import}[""] == opset
    assert model.graph.input[0].type.tensor_type.shape.dim[0].dim_param


def test_an_opset_that_the_exporter_did_not_keep_is_not_reported_as_checked(pool):
    with pytest.raises(StageError, match="kept opset 18"):
        pool.build(program(BCE, "ort-dynamo", 9))


def test_an_exception_that_no_record_explains_fails(pool, ledger):
    too_old = program(BCE, "ort-torchscript", 11)
    assert Subject.of(too_old, pool, ledger).judged(BCE).status == "unsupported"
    assert Subject.of(too_old, pool, Ledger()).judged(BCE).status == "fail"


def test_one_export_serves_every_case_and_both_runtimes(ledger):
    class Counting(Pool):
        exports = 0

        def _exported(self, *arguments):
            self.exports += 1
            return super()._exported(*arguments)

    boxes = case("nms", attrs={"iou_threshold": 0.5}, boxes=[[0, 0, 1, 1]] * 2, scores=[1, 2])
    programs = [program(boxes, name, 18) for name in ("ort-graph", "tvm-graph")]
    variant = programs[0].variant
    with Counting(use_cache=False) as counting:
        found = Search(counting, ledger).run(
            variant, [p.target for p in programs], stream(variant, 40, 0)
        )
    assert counting.exports == 1
    assert [cell.cases + cell.excused for cell in found.cells] == [40, 40]


@pytest.mark.filterwarnings("ignore")
def test_the_torchscript_tracer_follows_a_size_that_is_kept_above_zero():
    import torch

    from conformance.backends.torch import backward

    def share(total, terms):
        return total / torch.sym_max(terms.shape[0], 1)

    example = (torch.tensor(6.0), torch.ones(2))
    graph = backward.with_size_methods(backward.traced(share, example, static=False))
    traced = torch.jit.trace(graph, example)
    assert [traced(torch.tensor(6.0), torch.ones(size)) for size in (3, 0)] == [2, 6]
