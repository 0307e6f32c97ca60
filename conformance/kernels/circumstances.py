"""What a wrong result depends on beside the input: an earlier call, chance, or memory that is not its own."""

from collections.abc import Iterator

from conformance.backends.user.bands import HARMLESS, POISONS
from conformance.core.outcome import Outcome
from conformance.kernels.expectation import Expected
from conformance.kernels.trials import Outside, Trial, Trials
from conformance.kernels.watching import ALLOCATED, Poisoning, have_same_bits

_CALLS = 4  # To see whether results vary.
_LOST = (
    "This error leaves the device unusable, so the input was not shrunk, and every later test in this "
    "process may fail too."
)
_STALE = (
    "stale: this was a later call on the same tensors, refilled with these contents. Does the kernel keep "
    "something from an earlier call?"
)
_REPEATED = "The first call on these tensors was right, and this was the second."
_VARIES = "The results differ from call to call on this input, so a replay may need several tries."
_VARIED = "On other inputs, its results differed from call to call."


def circumstances(trials: Trials, trial: Trial) -> Iterator[str]:
    assert trial.judged
    if trials.watcher.is_lost:
        yield _LOST
    elif trial.call == "stale":
        yield _STALE
    elif not trial.judged.outcome.fault:
        try:
            found = list(_shown_by_more_calls(trials, trials.expected(trial.case, True)))
        except Outside:
            found = []
        if not found and trial.call == "repeated":
            found = ["The results differ from call to call. " + _REPEATED]
        yield from found or [_VARIED] * (not trials.is_deterministic)


def _shown_by_more_calls(trials: Trials, expected: Expected) -> Iterator[str]:
    def outcome(poisoning: Poisoning) -> Outcome:
        if trials.watcher.is_lost:
            raise Outside("the device is lost")
        return trials.watcher.outcome(expected, trials.watcher.arguments(expected), poisoning)

    plain = outcome(Poisoning(HARMLESS))
    if not all(have_same_bits(plain, outcome(Poisoning(HARMLESS))) for _ in range(_CALLS - 1)):
        yield _VARIES
        return
    for name in (*expected.truth.case.inputs, ALLOCATED):
        if not all(have_same_bits(plain, outcome(Poisoning(each, name))) for each in POISONS):
            yield (
                "The result depends on memory that the kernel allocates, and does not write."
                if name == ALLOCATED
                else f"It reads outside {name}: the result depends on the memory around that."
            )
