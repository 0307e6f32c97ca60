"""`python -m benchmarks.conversions keep|peers|rewrites|float16`.

They need transformers, and `peers` polygraphy, and `rewrites` onnxslim. The files are kept.
"""

import argparse
import logging
from pathlib import Path

import platformdirs

from benchmarks.conversions import keeping, rewrites

PARTS = {
    "keep": keeping.ours,
    "peers": keeping.peers,
    "rewrites": rewrites.verdicts,
    "float16": keeping.float16,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    default = platformdirs.user_cache_path("opconform") / "shipped"
    parser.add_argument("--folder", type=Path, default=default, help="where the files are kept")
    options = parser.parse_args()
    logging.disable(logging.WARNING)  # The quantizer has advice for each call.
    for part in options.parts:
        for line in PARTS[part](options.folder):
            print(line, flush=True)


if __name__ == "__main__":
    main()
