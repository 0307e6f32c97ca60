"""A call that is one op of the catalogue, however it is spelled, and what may follow it."""

import pytest
import torch
import torch.nn.functional as F
import torchvision

from opconform import NotJudged, assert_conforms, check_kernel

pytestmark = pytest.mark.slow

SPELLINGS = {
    "variance along axis 0": lambda x: torch.var(x, 0),
    "biased variance": lambda x: x.var(False),
    "variance by position": lambda x: x.var(0, False, True),
    "sum along axis 0": lambda x: x.sum(0),
    "sum in another dtype": lambda x: x.sum(0, dtype=torch.float64),
    "softmax in another dtype": lambda x: x.softmax(0, torch.float64),
    "numpy's names": lambda x: x.mean(axis=0, keepdims=True),
    "upper limit": lambda x: x.clamp_max(0),
    "limit in a tensor": lambda x: x.clamp(x[0, 0]),
    "in place": lambda x: F.relu(x.clone(), True),
    "into another": lambda x: torch.exp(x, out=torch.empty_like(x)),
    "times whole numbers": lambda x: x * torch.arange(2**24 + 1, 2**24 + 2 * 6, 2),
    "a view of the result": lambda x: x.t().exp().t().view(-1),
    "a result twice": lambda x: (y := x.exp(), y),
    "two results": lambda x: (x.exp(), x.tanh()),
    "a 0-d sort": lambda x: x[0, 0].exp().sort(),
    "norm of order 0": lambda x: torch.linalg.vector_norm(x, 0, 1) * x[0],
    "normalised over all axes": lambda x: F.normalize(x, dim=None) * x,
    "a short last offset": lambda x: F.embedding_bag(
        torch.arange(4), x, torch.tensor([0, 1, 3]), mode="sum", include_last_offset=True
    ),
    "broadcast loss": lambda x: F.l1_loss(x[:1] * 3, x, reduction="none"),
}


@pytest.mark.filterwarnings("ignore:Using a target size")
@pytest.mark.parametrize("name", SPELLINGS)
def test_a_call_is_read_as_pytorch_reads_it(name):
    formula, x = SPELLINGS[name], torch.randn(6, 6, generator=torch.Generator().manual_seed(0))
    assert_conforms(formula, formula(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(formula, formula(x * 1.01), x)


def test_any_of_tied_places_conforms_to_a_formula_that_is_topk():
    x = torch.tensor([1.0, 3, 3, 0])
    for place in (1, 2):
        assert_conforms(torch.topk, (x[1:2], torch.tensor([place])), x, 1)
    with pytest.raises(AssertionError, match="selection"):
        assert_conforms(torch.topk, (x[1:2], torch.tensor([0])), x, 1)


def test_a_kernel_is_searched_against_a_result_with_several_right_answers():
    def formula(x):
        return x.topk(2)

    x = torch.randn(4, 9, generator=torch.Generator().manual_seed(0))
    check_kernel(lambda x: [each[:, :2] for each in x.sort(-1, True)], formula, x)
    with pytest.raises(AssertionError, match="selection"):
        check_kernel(lambda x: x.abs().topk(2), formula, x.abs())


def test_what_follows_a_suppression_is_never_passed_unseen():
    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]), torch.ones(3)
    for kept in ([0, 2], [2, 1]):
        assert_conforms(torchvision.ops.nms, torch.tensor(kept), boxes, scores, 0.5)
    with pytest.raises(AssertionError):
        assert_conforms(torchvision.ops.nms, torch.arange(3), boxes, scores, 0.5)
    with pytest.raises(NotJudged):
        assert_conforms(lambda b, s: b[torchvision.ops.nms(b, s, 0.5)], boxes[:2], boxes, scores)
    with pytest.raises(NotJudged):
        assert_conforms(
            lambda b, s: torchvision.ops.nms(b / 3, s, 0.5), torch.arange(2), boxes, scores
        )


def written_in(boxes):
    return torch.full_like(boxes, 1e9).copy_(boxes)


@pytest.mark.parametrize("moved", [lambda boxes: [boxes[:, 1:]], written_in])
def test_boxes_may_come_from_steps_that_round_nothing(moved):
    def formula(image, boxes):
        return torchvision.ops.roi_align(image.relu(), moved(boxes), 2)

    image = torch.randn(1, 2, 6, 6, generator=torch.Generator().manual_seed(0))
    boxes = torch.tensor([[0, 1, 1, 4, 4.5], [0, 0, 2, 5, 6]])
    assert_conforms(formula, formula(image, boxes), image, boxes)
    with pytest.raises(AssertionError):
        assert_conforms(formula, formula(image, boxes * 1.01), image, boxes)


def test_a_suppression_may_follow_steps_that_round_nothing():
    def formula(boxes, scores):
        return torchvision.ops.nms(written_in(boxes), -scores, 0.5)

    boxes, scores = torch.tensor([[0.0, 0, 2, 2], [0, 0, 2, 2.1], [5, 5, 6, 6]]), torch.arange(3.0)
    assert_conforms(formula, torch.tensor([0, 2]), boxes, scores)
    with pytest.raises(AssertionError):
        assert_conforms(formula, torch.tensor([2, 1]), boxes, scores)


def test_the_maxima_of_empty_bags_may_follow_a_step():
    def formula(table):
        return F.embedding_bag(torch.arange(0), table * 0.3, torch.tensor([0, 0]), mode="max")

    assert_conforms(formula, torch.zeros(2, 3), torch.ones(4, 3))
    with pytest.raises(AssertionError):
        assert_conforms(formula, torch.ones(2, 3), torch.ones(4, 3))


def test_an_op_whose_steps_have_no_rule_may_follow_a_parameter():
    def formula(x):
        return torch.special.i1e(-x) + 1

    x = torch.linspace(-4, 4, 9).requires_grad_()
    assert_conforms(formula, formula(x), x)
    with pytest.raises(AssertionError):
        assert_conforms(formula, formula(x * 1.01), x)
