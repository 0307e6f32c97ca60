"""`python -m benchmarks.shipped [FILE...]`: model checks of the files that people ship.

Making them needs transformers and onnxruntime-genai. They are kept, so that is done once.
"""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import platformdirs

from benchmarks.shipped import faults, minilm, resnet, smollm, speech
from benchmarks.shipped.tools import inputs_of, made, outputs
from benchmarks.timing import Timing, measured, told
from conformance.model.graph.reading import read_model
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.workers.limits import GIGABYTE
from reports.text import layer_text

MAKERS = {
    maker.__name__: maker
    for maker in (
        minilm.minilm,
        minilm.minilm_int8,
        minilm.minilm_qdq,
        minilm.minilm_4bit,
        minilm.minilm_fused,
        resnet.resnet18_qdq,
        resnet.resnet18_qlinear,
        smollm.smollm2,
        speech.whisper_encoder,
        speech.whisper_decoder,
        speech.piper,
    )
}
_COLUMNS = (
    "file",
    "judged",
    "moved",
    "not judged",
    "arithmetic judged",
    "verdict",
    "wrong layers",
    "seconds",
    "CPU seconds",
    "× float MiniLM",
    "peak GB",
    "file + largest layer, GB",
    "faults named alone",
)


@dataclass(frozen=True)
class Row:
    """`needed` is in GB: the file, and the tensors of its largest node in float64."""

    name: str
    timing: Timing
    needed: float
    findings: Sequence[faults.Finding]

    def cells(self, float_seconds: float | None) -> list[str]:
        found, seconds = faults.configuration(self.timing), self.timing.cpu
        counts = found.layers
        share = found.coverage.judged / max(found.coverage.operations, 1)
        alone = sum(each.is_alone for each in self.findings)
        return [
            self.name,
            *(f"{count:,}" for count in (counts.judged, counts.moved, counts.unjudged)),
            f"{math.floor(share * 1000) / 10:g}%",
            layer_text.outcome(found),
            str(len(found.wrong_layers)),
            f"{self.timing.seconds:.1f}",
            f"{seconds:.1f}",
            f"{seconds / float_seconds:.1f}" if float_seconds and "minilm" in self.name else "",
            f"{self.timing.together:.2f}",
            f"{self.needed:.2f}",
            f"{alone} of {len(self.findings)}" if self.findings else "",
        ]


def row_of(file: Path, planting: str, generated: bool) -> Row:
    """It prints what it finds, as it goes."""
    model = ModelWithInputs(read_model(file), dict(np.load(inputs_of(file))))
    arguments = ["check", str(file), *[f"--inputs={inputs_of(file)}"] * (not generated)]
    timing = measured(arguments)
    print(f"{file.stem}: {told(timing)}", flush=True)
    waiting, findings = [] if planting == "none" else [*faults.plantings(model)], []
    usual = faults.configuration(timing)
    for each in faults.findings(arguments, waiting, usual, at_once=planting == "at-once"):
        findings.append(each)
        print(f"  planted in {each}", flush=True)
    stored = sum(f.stat().st_size for f in (file, file.with_suffix(".data")) if f.exists())
    return Row(file.stem, timing, (stored + 8 * _largest_layer(model)) / GIGABYTE, findings)


def _largest_layer(model: ModelWithInputs) -> int:
    """In elements, of what a node takes and gives. Packed weights count as they are unpacked."""
    graph = model.graph
    sizes = _sizes(model) | {name: math.prod(each.dims) for name, each in graph.weights.items()}
    for node in graph.nodes:
        if node.op_type == "MatMulNBits":
            sizes[node.input[1]] = math.prod(a.i for a in node.attribute if a.name in ("K", "N"))
    return max(sum(sizes.get(name, 0) for name in {*n.input, *n.output}) for n in graph.nodes)


def _sizes(model: ModelWithInputs) -> dict[str, int]:
    """As onnxruntime finds them, since ONNX cannot infer a shape that depends on values."""
    import onnxruntime

    proto = onnx.load(model.graph.path)
    inner = model.graph.writers.keys() - set(model.graph.outputs)
    proto.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    found = outputs(onnxruntime.InferenceSession(proto.SerializeToString(), options), model.inputs)
    return {name: np.size(array) for name, array in {**model.inputs, **found}.items()}


def table(rows: Sequence[Row]) -> str:
    float_seconds = next((row.timing.cpu for row in rows if row.name == "minilm"), None)
    lines = [_COLUMNS, ["---"] * len(_COLUMNS), *(row.cells(float_seconds) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.shipped", description=__doc__)
    parser.add_argument(
        "files", nargs="*", metavar="FILE", help=f"{', '.join(MAKERS)} (default: all)"
    )
    parser.add_argument(
        "--folder",
        type=Path,
        default=platformdirs.user_cache_path("opconform-benchmarks"),
        help="where the files are kept (default: %(default)s)",
    )
    parser.add_argument(
        "--faults",
        choices=("each", "at-once", "none"),
        default="each",
        help="a check for each planted fault (the default), one for all of a file's, or none",
    )
    parser.add_argument(
        "--generated", action="store_true", help="check on generated inputs, not on real ones"
    )
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.files if name not in MAKERS]:
        parser.error(f"unknown file {unknown[0]!r}; choose from {', '.join(MAKERS)}")
    files = [made(MAKERS[name], options.folder) for name in options.files or MAKERS]
    print(f"\n{table([row_of(file, options.faults, options.generated) for file in files])}")


if __name__ == "__main__":
    main()
