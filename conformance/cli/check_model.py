"""`opconform.check_model`: the command's own check, for a caller whose process must stay as it is."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from conformance.cli.check import checked
from conformance.core.errors import UsageError
from conformance.kernels.reply import Conclusion
from conformance.planning.check_request import CheckRequest
from conformance.planning.options import PATH, Options
from conformance.workers import reserve
from reports.format.checks import ModelCheck
from reports.text import check_text

_LISTS = (list, tuple, set, frozenset, range)


def reply(model: Any, inputs: Any, named: Mapping[str, Any]) -> tuple[Conclusion, ModelCheck]:
    """Raises `ValueError` if the call is wrong."""
    try:
        request, options = _request(model, inputs, named), _options(named)
        # The caller may have made errors of warnings, numpy's among them.
        setup = options.provider and (options.provider, options.precision)
        with (
            reserve.lasting(setup),
            warnings.catch_warnings(action="ignore"),
            np.errstate(all="ignore"),
        ):
            results, saved = checked(request, options, lambda step: None, options.out is not None)
    except UsageError as error:
        raise ValueError(str(error)) from None
    if results.partial:
        raise KeyboardInterrupt
    assert results.check
    status, text = saved.status(results.exit_status), check_text.verdict(results, saved)
    if status == 2:
        raise ValueError(saved.lost or saved.why_not)
    if status == 3:
        raise RuntimeError(f"this is a bug in opconform: {results.problems[0]}")
    rest, _, headline = text.rpartition("\n")
    text = f"{headline}\n\n{rest}"  # pytest's summary shows the first line.
    return Conclusion(wrong=text * (status == 1), unchecked=text * (status > 1)), results.check


def _request(model: Any, inputs: Any, named: Mapping[str, Any]) -> CheckRequest:
    if isinstance(inputs, list) and not inputs:
        raise UsageError("inputs is an empty list. Give at least one set of inputs, or None")
    every = inputs if isinstance(inputs, list) else [] if inputs is None else [inputs]
    budget, junitxml = (_text(named[name]) for name in ("budget", "junitxml"))
    return CheckRequest(
        model=_unless_in_memory(model),
        inputs=[*map(_unless_in_memory, every)],
        against=_unless_in_memory(named["against"]),
        budget=budget,
        shape=_shapes(named["shape"]),
        accept_unjudged=_texts(named["accept_unjudged"]),
        dynamic_shapes=named["dynamic_shapes"],
        junitxml=junitxml and PATH(junitxml),
    )


def _options(named: Mapping[str, Any]) -> Options:
    """As they would be typed, so that they are checked in the same way."""
    found: dict[str, Any] = {}
    for each in (each for each in fields(Options) if each.name in named):
        spelled = bool if each.default is False else _texts if each.default == () else _text
        found[each.name] = spelled(named[each.name])
    found["ledger"] = tuple(map(PATH, found["ledger"]))
    found["out"] = found["out"] and PATH(found["out"])
    return Options(**found)


def _shapes(given: Any) -> tuple[str, ...]:
    if not isinstance(given, Mapping):
        return _texts(given)
    return tuple(f"{name}={'x'.join(_texts(sizes))}" for name, sizes in given.items())


def _unless_in_memory(value: Any) -> Any:
    return os.fsdecode(value) if isinstance(value, os.PathLike) else value


def _text(value: Any) -> str | None:
    return None if value is None else str(_unless_in_memory(value))


def _texts(value: Any) -> tuple[str, ...]:
    every = value if isinstance(value, _LISTS) else [] if value is None else [value]
    return tuple(str(_unless_in_memory(each)) for each in every)
