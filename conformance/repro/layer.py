"""A script and a draft report for one wrong layer, from what its check left in the report's folder."""

import io
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from conformance.backends.user.importing import whereabouts
from conformance.core.errors import UsageError
from conformance.files.report_folder import layer_file
from conformance.files.results import read_results, results_path
from conformance.planning.options import DEFAULT_OUT, Options
from conformance.planning.settings import Registries, Settings, settings_from
from conformance.repro import script
from conformance.repro.confirm import Confirmation
from conformance.repro.text import templates
from reports.format.layers import Deviation
from reports.format.own_files import from_here
from reports.format.runs import setup
from reports.text import wording

_OUTCOMES = {
    "confirmed": "CONFIRMED: the script shows it with this layer alone.",
    "absent": "NOT CONFIRMED: the script does not show it. The fault may need the layer's neighbours.",
    "broke": "NOT CONFIRMED: the script itself failed.",
}


@dataclass(frozen=True)
class WrongLayer:
    layer: Deviation
    settings: Settings
    arrays: dict[str, Any]

    @staticmethod
    def find(id: str, results: str | None, options: Options, known: Registries) -> "WrongLayer":
        path = Path(results or DEFAULT_OUT)
        run = read_results(file := results_path(path))
        for found in run.check.configurations if run.check else ():
            if found.inspection and (layers := [w for w in found.wrong_layers if w.id == id]):
                selector = found.inspection.selector
                ran = Options.stored(setup(run, selector).flags.items())
                ran = replace(ran, backend=[from_here(run, file.parent, selector)])
                settings = settings_from(options.over(ran), known)
                return WrongLayer(layers[0], settings, _arrays(layer_file(file.parent, id)))
        raise UsageError(f"{path} has no wrong layer {id}. Name the check's folder with --results")

    @property
    def title(self) -> str:
        return (
            f"{self.layer.kind} is wrong on {self.layer.at_fault}: {wording.some(self.layer.nodes)}"
        )

    def files(self) -> dict[str, bytes]:
        runtimes = {each.runtime for each in self.settings.backends if each.has_opset}
        if len(runtimes) != 1:
            raise UsageError(
                "a layer's script shows one runtime of ONNX models, such as ort or tvm"
            )
        (runtime,), data = runtimes, {k: v for k, v in self.arrays.items() if k != "model"}
        context = {
            "code": runtime.code,
            "place": runtime.setup,
            "dtype": str(data["dtypes"][0]),
            "module": whereabouts(runtime.module),
            "bfloat16": "bfloat16" in (*data["dtypes"], *data["input_dtypes"]),
            "poisons": False,
            "shows_export": False,
        }
        inliner = script.inliner_for(self.settings.registry)
        np.savez(content := io.BytesIO(), **data)
        return {
            script.SCRIPT: script.rendered("layer.py.jinja", context, inliner, self.title),
            script.MODEL: self.arrays["model"].tobytes(),
            script.DATA: content.getvalue(),
        }

    def draft(self, files: dict[str, bytes], run: Confirmation) -> str:
        parts = {"title": self.title, "layer": self.layer, "outcome": outcome(run), "run": run}
        return (
            templates()
            .get_template("layer.md.jinja")
            .render(parts, script=files[script.SCRIPT].decode())
        )


def outcome(run: Confirmation) -> str:
    return _OUTCOMES[run.state]


def _arrays(file: Path) -> dict[str, Any]:
    try:
        with np.load(file, allow_pickle=False) as archive:
            return {"model": archive["model"], "dtypes": archive["dtypes"], **archive}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise UsageError(f"{file} is missing or damaged. Run the check again to write it") from None
