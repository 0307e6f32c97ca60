import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

pytest_plugins = ["conformance.suite.plugin"]
