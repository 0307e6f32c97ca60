"""The `opconform` command."""

import importlib
import os
import sys
from pathlib import Path


def main() -> int:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    # The suite's arrays are small, and its parallelism comes from processes.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Ahead of the user's folder, which may hold a `reference.py` or a `reports/` of its own.
    root = str(Path(__file__).resolve().parents[1])
    here = os.getcwd()
    others = [entry for entry in sys.path if os.path.abspath(entry) != here or here == root]
    sys.path[:] = others if root in others else [*others, root]
    status: int = importlib.import_module("conformance.cli").main(sys.argv[1:])
    return status


if __name__ == "__main__":
    sys.exit(main())
