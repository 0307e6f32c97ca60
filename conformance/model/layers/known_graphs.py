"""The ledger's entry for a runtime's fault in a user's model, where that takes several nodes."""

from collections.abc import Collection, Mapping

from conformance.core.outcome import Outcome
from conformance.model.layers import deployed
from conformance.model.layers.causes import direct
from conformance.model.layers.citing import Citer, is_telling
from conformance.model.layers.effects import Effects
from conformance.model.layers.grouping import Layer
from conformance.model.layers.running import Runner
from conformance.model.layers.verdicts import judged
from reference.numerics import Array
from reports.format.layers import Citation

_MOST_LIKENESSES = 3


def of_layer(
    citer: Citer, runner: Runner, layer: Layer, inputs: Mapping[str, Array], fault: tuple[str, str]
) -> Citation | None:
    """`fault` is its symptom and message. A pattern whose rewrite cannot be tried must lie inside it."""

    def is_right(runner: Runner) -> bool:
        found = runner.part([layer], inputs)
        return not (found.fault or judged(runner.model, layer, inputs, found.outputs).symptom)

    sightings = [*citer.sightings(direct(runner.backend), *fault, layer.nodes)]
    if runner.backend.runtime.names_rewrites and any(each[1].rewrite for each in sightings):
        if not is_right(runner) and (
            found := citer.confirmed(sightings, lambda name: is_right(runner.without(name)))
        ):
            return found
        sightings = [each for each in sightings if not each[1].rewrite]
    return next((citer.cited(each) for each in sightings if citer.lies_in(each, layer.nodes)), None)


def of_whole(
    citer: Citer,
    runner: Runner,
    whole: Outcome,
    effects: Effects | None = None,
    at: Collection[int] | None = None,
) -> tuple[Citation, ...]:
    """For a deployed model that fails, or leaves the inspected one, perhaps `at` known nodes.

    Unless a rewrite can be tried, a pattern counts only with that place or with its message.
    """

    def is_cured(rewrite: str) -> bool:
        found = runner.without(rewrite).deployed()
        return not found.fault and (not effects or deployed.as_deployed(found, effects).agrees)

    symptoms = ["value", "shape", "dtype"]
    if whole.fault:  # A crash while loading is told as a failure to load.
        symptoms = [whole.fault, "exception", "crash"]
    backend, can_switch = direct(runner.backend), runner.backend.runtime.names_rewrites
    every = (e for each in symptoms for e in citer.sightings(backend, each, whole.message, at))
    sightings = [*{id(each[1]): each for each in every}.values()]
    if can_switch and (found := citer.confirmed(sightings, is_cured)):
        return (found,)
    alike = {
        each[0].id: each
        for each in sightings
        if not (can_switch and each[1].rewrite)
        and (each[1].messages or (at is not None and is_telling(each)))
    }
    return tuple(map(citer.cited, [*alike.values()][:_MOST_LIKENESSES]))
