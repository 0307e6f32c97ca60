"""Runs a job of generated graphs, or the witness of an entry for graphs."""

import traceback

from msgspec.structs import replace

from conformance.core.errors import BrokenLibrary
from conformance.core.outcome import FATAL
from conformance.graphs import pursuit
from conformance.graphs.causes import Cause, Examiner
from conformance.graphs.tally import Tally
from conformance.graphs.trials import Trial, Wanted, language_of
from conformance.ledger.sightings import known, unseen
from conformance.planning.graph_jobs import GraphJob, GraphWitnessJob
from conformance.planning.items import broken
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.results import Results


def results_of_graphs(
    job: GraphJob | GraphWitnessJob, settings: Settings, search: Search
) -> Results:
    """An exception here is the suite's own fault: backends raise theirs in another process."""
    search.pool.release()
    try:
        if isinstance(job, GraphWitnessJob):
            return _witnessed(job, settings, search)
        return _searched(job, settings, search)
    except BrokenLibrary:
        raise
    except Exception:
        return broken(job, traceback.format_exc())


def wanted_by(settings: Settings) -> Wanted:
    return Wanted(settings.graph_opsets, settings.graph_dtypes, settings.precision)


def _searched(job: GraphJob, settings: Settings, search: Search) -> Results:
    language, wanted = language_of(job.language), wanted_by(settings)
    examiners = [Examiner(language, each, search.pool, search.ledger) for each in job.backends]
    tally = Tally(examiners, search.replay_options, settings.accept_unjudged)
    promising: dict[Examiner, dict[Trial, int]] = {each: {} for each in examiners}
    for number in job.numbers:
        expectation = language.generated(settings.seed, number, wanted)
        for examiner in examiners:
            if foreseen := examiner.foreseen(expectation):
                tally.add(examiner, foreseen.trial, [foreseen])
            elif examiner.is_spared(expectation):
                tally.spare(examiner, expectation)
            elif pursuit.is_promising(trial := examiner.tried(expectation)):
                promising[examiner][trial] = number
            else:
                causes = [*examiner.causes(trial)] if trial.symptom else []
                tally.add(examiner, trial, causes, number)
    for examiner, numbers in promising.items():
        chosen = pursuit.most_promising([*numbers], len(job.numbers))
        for trial, number in numbers.items():
            change = chosen.get(trial)
            causes = pursuit.causes_near(trial, change, examiner, wanted) if change else []
            tally.add(examiner, trial, causes, number)
    return tally.results()


def _witnessed(job: GraphWitnessJob, settings: Settings, search: Search) -> Results:
    """The entry's state, and any divergence of its witness that the ledger does not explain."""
    entry, case = job.entry, job.entry.witness_graph()
    examiner = Examiner(language_of(case.language), job.backend, search.pool, search.ledger)
    try:
        expectation = examiner.language.expected(case, settings.precision)
    except ValueError:  # Its opset or a node may be newer than the installed libraries.
        return Results(ledger=(known(entry),))
    trial, causes = examiner.tried(expectation), list[Cause]()
    if trial.symptom:
        explained = examiner.explained(trial)
        causes = [explained] if explained else [*examiner.causes(trial)]
    if set(FATAL) & set(entry.symptoms):  # If it survived, its heap may be spoiled.
        search.pool.stop(job.backend.runtime.worker_name)
    (tally := Tally([examiner], search.replay_options)).add(examiner, trial, causes)
    found = tally.results()
    proves_nothing = not found.cells[0].tried or (entry.by_chance and not unseen(entry))
    state = "not run" if proves_nothing else "stale"
    return Results(
        problems=found.problems,
        findings=tuple(found.new),
        cells=found.cells if found.new else (),
        ledger=(
            replace(known(entry), witness="confirmed" if entry.id in tally.entries else state),
        ),
    )
