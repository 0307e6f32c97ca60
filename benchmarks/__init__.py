"""Measurements of opconform itself. They run from a checkout and are not installed."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command does. Idle threads spin.
