"""What `check_kernel` raises."""

import pytest
import torch

import opconform


def failure(*arguments, **named):
    with pytest.raises(AssertionError) as raised:
        opconform.check_kernel(*arguments, **named)
    return str(raised.value)


def not_judged(*arguments, **named):
    with pytest.raises(opconform.NotJudged) as raised:
        opconform.check_kernel(*arguments, **named)
    return str(raised.value)


def assert_replays(text, kernel, formula):
    code = "\n".join(line.strip() for line in text.partition("To replay it:\n")[2].splitlines())
    with pytest.raises(AssertionError, match="does not conform"):
        exec(code, {"torch": torch, "opconform": opconform, "kernel": kernel, "formula": formula})
