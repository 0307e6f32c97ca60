"""Each list of nodes to keep is proved by converting again with it, and running that file."""

import bisect
import functools
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from benchmarks.conversions.exports import t5_small
from benchmarks.shipped import minilm
from benchmarks.shipped.tools import (
    TEXTS,
    Inputs,
    inputs_of,
    made,
    outputs,
    quantize_static,
    session,
)
from benchmarks.timing import comparison_of, measured, told
from conformance.model.comparing.comparison import DEFAULT_BUDGET
from conformance.model.graph import plain
from conformance.model.graph.reading import read_model
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.simulation.step_costs import operations_of

_UNSEEN = (
    "Two engineers argued over lunch about whether the bridge would need new cables before winter. ",
    "She sold the violin, bought a ticket to Lisbon, and never spoke of the conservatory again. ",
)


@dataclass(frozen=True)
class Requantizer:
    """QDQ MiniLM, as `quantize_static` makes it from the four texts."""

    folder: Path

    @functools.cached_property
    def original(self) -> Path:
        return made(minilm.minilm, self.folder)

    @functools.cached_property
    def samples(self) -> list[Inputs]:
        return [minilm.tokens(text) for text in TEXTS]

    def errors(self, kept: Sequence[str]) -> tuple[float, float, float]:
        """The worst error and cosine on the four texts, and the worst error on two others."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "again.onnx")
            quantize_static(self.original, file, self.samples, nodes_to_exclude=list(kept))
            sessions = [session(each) for each in (file, self.original)]
        errors, cosines = [], []
        for sample in (*self.samples, *map(minilm.tokens, _UNSEEN)):
            found, true = (outputs(each, sample)["last_hidden_state"].ravel() for each in sessions)
            errors.append(float(np.linalg.norm(found - true) / np.linalg.norm(true)))
            cosines.append(float(found @ true / np.linalg.norm(found) / np.linalg.norm(true)))
        return max(errors[:4]), min(cosines[:4]), max(errors[4:])

    def told(self, kept: Sequence[str]) -> str:
        (error, cosine, unseen), work = self.errors(kept), self._operations
        share = sum(work[name] for name in kept) / work.total()
        return (
            f"{len(kept)} nodes kept, {share:.1%} of the arithmetic: error {error:.3f}, "
            f"cosine {cosine:.4f}; error {unseen:.3f} on other texts"
        )

    @functools.cached_property
    def _operations(self) -> Counter[str]:
        model = ModelWithInputs(read_model(self.original), self.samples[0])
        walk = plain.walk(model.graph, model.inputs)
        shapes = {name: array.shape for _, found in walk for name, array in found.items()}
        return operations_of(model.graph, shapes, model.computes)


def ours(folder: Path) -> Iterator[str]:
    tool, converted = Requantizer(folder), made(minilm.minilm_qdq, folder)
    yield f"as it is: {tool.told(())}"
    files = [folder / f"minilm_text_{at}.npz" for at in range(len(TEXTS))]
    for file, sample in zip(files, tool.samples, strict=True):
        np.savez(file, allow_pickle=False, **sample)
    options = [word for file in files for word in ("--inputs", str(file))]
    timing = measured(["check", str(converted), "--against", str(tool.original), *options])
    found = comparison_of(timing)
    yield f"check --against, on four texts: {timing}; it expects {found.kept}"
    yield f"quantized again: {tool.told(found.keep_float)}"


def peers(folder: Path) -> Iterator[str]:
    tool, converted = Requantizer(folder), made(minilm.minilm_qdq, folder)
    started, ratios = time.perf_counter(), _signal_to_noise(tool, converted)
    yield f"qdq_loss_debug: {time.perf_counter() - started:.0f} s"
    graph = read_model(tool.original)
    for measure in ("qdq_err", "xmodel_err"):
        worst = sorted(
            ratios, key=lambda name: np.nan_to_num(ratios[name].get(measure, np.inf), nan=-np.inf)
        )
        # A tensor stays quantized unless its writer and its readers are all left out.
        near = ([graph.writers.get(name), *graph.readers.get(name, ())] for name in worst)
        order = [
            *dict.fromkeys(graph.nodes[at].name for own in near for at in own if at is not None)
        ]
        yield f"its worst layers by {measure}: {tool.told(_first_within(order, tool.errors))}"
    yield _polygraphy(tool.original, converted)


def _first_within(
    order: list[str], errors: Callable[[Sequence[str]], Sequence[float]]
) -> list[str]:
    counts = range(len(order))
    return order[
        : bisect.bisect_left(counts, True, key=lambda n: errors(order[:n])[0] <= DEFAULT_BUDGET)
    ]


def _signal_to_noise(tool: Requantizer, converted: Path) -> dict[str, dict[str, float]]:
    """In dB, of each activation and each weight."""
    from onnxruntime.quantization import qdq_loss_debug as debug

    activations = []
    with tempfile.TemporaryDirectory() as folder, np.errstate(all="ignore"):
        for file in (converted, tool.original):
            debug.modify_model_output_intermediate_tensors(
                file, exposed := f"{folder}/exposed.onnx"
            )
            reader = (dict(each) for each in tool.samples)
            activations.append(debug.collect_activations(exposed, reader))
        found = debug.compute_activation_error(debug.create_activation_matching(*activations))
        weights = debug.create_weight_matching(str(tool.original), str(converted))
        return found | {
            name: {"qdq_err": e} for name, e in debug.compute_weight_error(weights).items()
        }


def _polygraphy(original: Path, converted: Path) -> str:
    """It sets the tensors of one name against each other, and ranks nothing."""
    from polygraphy.json import save_json

    with tempfile.TemporaryDirectory() as folder:
        save_json([dict(np.load(inputs_of(converted)))], given := f"{folder}/inputs.json")
        run = [
            sys.executable,
            "-c",
            "from polygraphy.tools._main import main; main()",
            "run",
            "--onnxrt",
        ]
        options = [
            "--onnx-outputs",
            "mark",
            "all",
            "--load-inputs",
            given,
            "--atol=0.1",
            "--rtol=0.1",
        ]
        started, saved = time.perf_counter(), f"{folder}/outputs.json"
        subprocess.run(
            [*run, str(original), *options, "--save-outputs", saved],
            capture_output=True,
            check=True,
        )
        done = subprocess.run(
            [*run, str(converted), *options, "--load-outputs", saved],
            capture_output=True,
            text=True,
            check=False,
        )
    failed, passed = (done.stdout.count(f"{word} | Output:") for word in ("FAILED", "PASSED"))
    seconds = time.perf_counter() - started
    return f"Polygraphy, one text, within 0.1: {failed} of {failed + passed} tensors fail; {seconds:.0f} s"


def float16(folder: Path) -> Iterator[str]:
    from onnxruntime.transformers.onnx_model import OnnxModel

    file = made(t5_small, folder)
    timing = measured(["check", str(file), "--inputs", str(inputs_of(file)), "--dtype=float16"])
    yield f"t5-small: {told(timing)}"
    assert timing.results.check
    model, kept = (
        OnnxModel(onnx.load(file)),
        list(timing.results.check.configurations[0].keep_float32),
    )
    model.convert_float_to_float16(use_symbolic_shape_infer=False, node_block_list=kept)
    model.save_model_to_file(str(halved := folder / "t5_small_float16.onnx"))
    timing = measured(["check", str(halved), "--inputs", str(inputs_of(file))])
    yield f"converted with that list: {told(timing)}"
