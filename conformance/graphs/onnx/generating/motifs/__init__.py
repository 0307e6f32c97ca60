"""What optimisers look for. Each module here gives its own as `MOTIFS`."""

import importlib
import pkgutil

from conformance.graphs.onnx.generating.notation import Motif

EVERY_MOTIF: list[Motif] = [
    motif
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for motif in importlib.import_module(module.name).MOTIFS
]
