"""A pass through a model as its inputs lead, and further ones through the branches that they do not run."""

from collections.abc import Callable
from dataclasses import replace

from conformance.core.outcome import Outcome
from conformance.model.graph.places import Address
from conformance.model.layers import control, coverage, deployed, forcing, tracing
from conformance.model.layers.control import ControlVerdict
from conformance.model.layers.effects import Effects
from conformance.model.layers.grouping import Layer, layers_between
from conformance.model.layers.running import Runner
from conformance.model.layers.survey import Survey, survey_of
from reports.format.layers import Comparison

_MOST_FORCED_RUNS = 4


def unrolled(runner: Runner) -> tuple[Runner, list[Layer]]:
    runner = tracing.unrolled(runner, survivors := runner.survivors())
    return runner, layers_between(runner.model.graph, runner.exposed(survivors))


def with_other_branches(
    account: coverage.Account, runner: Runner, tell: Callable[[str], None]
) -> coverage.Account:
    """A branch may be wrong only on values that its condition keeps from it. So one that is made to run can
    pass, but is never accused.
    """
    waiting = [each.address for each in account.unrun if each.can_be_forced]
    seen, passed = set(waiting), set[Address]()
    for _ in range(_MOST_FORCED_RUNS):
        if not (conditions := forcing.conditions_for(waiting)):
            break
        waiting = [
            each for each in waiting if forcing.conditions_for([each]).items() - conditions.items()
        ]
        tell("the branches that these inputs do not run")
        other = replace(runner, model=forcing.with_conditions(runner.model, conditions))
        if found := _account_if_right(other, tell):
            passed |= found.passed
            inner = (each.address for each in found.unrun if each.can_be_forced)
            new = [a for a in inner if a not in seen and any(a[: len(o)] == o for o in seen)]
            waiting, seen = waiting + new, seen.union(new)
    return replace(account, passed_elsewhere=frozenset(passed))


def _account_if_right(runner: Runner, tell: Callable[[str], None]) -> coverage.Account | None:
    if (whole := runner.deployed()).fault:
        return None
    survey = survey_of(*unrolled(runner), tell)
    effects, comparison, controls = beside_the_whole(survey, whole)
    sizes = effects.of_each()
    is_wrong = any(each not in sizes or sizes[each].matters for each in survey.deviating)
    if is_wrong or not comparison.agrees or any(each.symptom for each in controls):
        return None
    return coverage.Account(survey, controls)


def beside_the_whole(
    survey: Survey, whole: Outcome
) -> tuple[Effects, Comparison, list[ControlVerdict]]:
    """How the deployed model, and each control node, compares with its steps."""
    comparison = deployed.as_deployed(whole, effects := Effects(survey))
    return effects, comparison, control.verdicts(survey, comparison.agrees)
