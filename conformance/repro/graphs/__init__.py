"""The standalone script for a graph. Only the module of its language imports that framework."""

import importlib
from collections.abc import Iterator

from conformance.repro import script
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.literals import Literals
from conformance.repro.report import title


def scripts(diagnosis: Diagnosis) -> Iterator[dict[str, bytes]]:
    """The files of each way to show it, with the one that needs least first."""
    assert diagnosis.trial
    case, literals = diagnosis.trial.case, Literals()
    language = importlib.import_module(f"{__name__}.{case.language}")
    shared = script.shared_context(diagnosis, case.inputs, literals)
    shared["layouts"] = {}
    for template, own in language.scripts(diagnosis, literals):
        inliner = script.inliner_for(diagnosis.request.settings.registry)
        text = script.rendered(template, shared | own, inliner, title(diagnosis))
        yield {script.SCRIPT: text} | ({script.DATA: literals.archive()} if literals.stored else {})
