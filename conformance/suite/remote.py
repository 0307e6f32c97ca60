"""Checks a remote pytest-xdist worker before it is given jobs."""

import importlib.util
import json
from pathlib import Path
from typing import Any

import execnet
import msgspec

from conformance.backends.environment import environment
from conformance.backends.user.importing import is_path
from conformance.core.errors import UsageError
from conformance.planning import op_files
from conformance.planning.settings import Settings
from reports.format.results import Environment

# The working folder comes first, as it will when pytest-xdist starts its session there.
_QUESTION = """
import os, sys
sys.path.insert(0, os.getcwd())
import conformance.suite.remote
channel.send(conformance.suite.remote.answer(channel.receive()))
"""


def answer(modules: list[str]) -> str:
    """Runs on the worker: its environment, and the users' modules that it lacks."""
    lacking = [module for module in modules if not _exists(module)]
    return json.dumps([msgspec.to_builtins(environment()), lacking])


def checked_worker(gateway: Any, settings: Settings) -> Environment:
    """The report names one stack, so a worker with other versions would make it untrue."""
    name = f"the worker {gateway.spec.socket or gateway.spec.ssh or gateway.id}"
    channel = gateway.remote_exec(_QUESTION)
    modules = {backend.runtime.module for backend in settings.backends} - {""}
    channel.send(sorted({*modules, *op_files.paths(settings.catalogue)}))
    try:
        theirs, lacking = msgspec.json.decode(channel.receive(), type=tuple[Environment, list[str]])
    except execnet.RemoteError as error:
        reason = str(error).strip().splitlines()[-1]
        raise UsageError(f"{name} cannot load opconform: {reason}") from None
    if lacking:
        raise UsageError(f"{name} has no {', '.join(lacking)}; a module must exist on each worker")
    ours = environment()
    here, there = ({"opconform": e.opconform, **e.versions} for e in (ours, theirs))
    if differing := [
        library for library in here | there if here.get(library) != there.get(library)
    ]:
        versions = (
            f"{n} is {there.get(n, 'absent')}, not {here.get(n, 'absent')}" for n in differing
        )
        raise UsageError(f"{name} has another stack: {'; '.join(versions)}")
    return theirs


def _exists(module: str) -> bool:
    if is_path(module):
        return Path(module).expanduser().exists()
    return importlib.util.find_spec(module.partition(".")[0]) is not None
