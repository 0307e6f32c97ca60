import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Parallelism comes from processes, and idle threads spin.
for library in ("OMP", "OPENBLAS"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")

pytest_plugins = ["conformance.suite.plugin"]
