"""The draft bug report."""

from collections.abc import Mapping

import numpy as np

from conformance.backends.environment import environment
from conformance.files.arrays import listed_size, previewed
from conformance.files.graphs import graph_table
from conformance.judging.judge import SYMPTOMS
from conformance.repro.confirm import Confirmation
from conformance.repro.diagnosis import Diagnosis
from conformance.repro.text import templates
from conformance.search.describing import detail, values
from reports.format.graphs import GRAPH_OP, node_types
from reports.text.wording import brief, in_one_line, input_lines


def title(diagnosis: Diagnosis) -> str:
    case, divergence, entry = diagnosis.judged.truth.case, diagnosis.divergence, diagnosis.entry
    what = entry.title if entry else SYMPTOMS[divergence.symptom] if divergence else "no divergence"
    name, dtype = case.op.name, case.dtype
    if trial := diagnosis.trial:
        name, dtype = " + ".join(node_types(trial.case.nodes)) or GRAPH_OP, trial.case.dtype
    rewrite = f", through {diagnosis.rewrite}" * bool(diagnosis.rewrite)
    return f"{name} in {dtype} on {diagnosis.request.target}{rewrite}: {what}"


def outcome(diagnosis: Diagnosis, confirmation: Confirmation) -> tuple[bool, str]:
    """Whether the divergence that was asked for is confirmed, and that in words."""
    state, status = confirmation.state, confirmation.status
    if state == "broke":
        how = "did not finish" if status is None else f"broke, with exit status {status}"
        return False, f"NOT CONFIRMED: the script {how}. That says nothing about the divergence."
    if state == "absent":
        suite = "although the suite sees it" if diagnosis.divergence else "nor does the suite"
        return False, f"NOT CONFIRMED: the script does not show the divergence, {suite}."
    if not diagnosis.divergence:
        return False, "NOT CONFIRMED: the script shows a divergence that the suite does not see."
    if not diagnosis.is_as_asked:
        other = diagnosis.entry.id if diagnosis.entry else diagnosis.divergence.symptom
        return False, f"NOT CONFIRMED: the script shows another divergence instead ({other})."
    return True, "CONFIRMED: the script shows the divergence."


def draft(diagnosis: Diagnosis, files: Mapping[str, bytes], confirmation: Confirmation) -> str:
    judged, divergence = diagnosis.judged, diagnosis.divergence
    answers = [np.asarray(answer.value) for answer in judged.truth.answers]
    small = sum(listed_size(answer.shape) for answer in answers) <= 64
    (script, *others), trial = files, diagnosis.trial
    template = templates().get_template("report.md.jinja")
    return template.render(
        title=title(diagnosis),
        outcome=outcome(diagnosis, confirmation)[1],
        component=diagnosis.component,
        entry=diagnosis.entry,
        rewrite=diagnosis.rewrite,
        graph="\n".join(input_lines(graph_table(trial.case, previewed))) if trial else "",
        rewritten=in_one_line(trial.sketch()) if trial and trial.sketch else "",
        is_pass=diagnosis.request.target.backend.runtime.transforms,
        symptom=divergence.symptom if divergence else None,
        meaning=SYMPTOMS[divergence.symptom] if divergence else "",
        detail=detail(judged, divergence) if divergence else "",
        expected=brief(values(answers), 2000) if small else "",
        outputs=[f"{judged.truth.dtype(i)} of shape {a.shape}" for i, a in enumerate(answers)],
        script=files[script].decode(),
        others=others,
        run=confirmation,
        environment=environment(diagnosis.request.settings.registry),
    )
