"""Each commit runs one quarter of the tests that are marked `rotates`, and leaves the others to the night."""

import contextlib
import os
import subprocess
import zlib
from collections import Counter

from tests.helpers import ROOT

TURNS = 4
VARIABLE = "OPCONFORM_TURN"


def turn_of_the_commit():
    """By its hash, since a shallow clone cannot count commits. Outside a repository it is 0."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "rev-parse", "HEAD"]
        return (
            int(subprocess.check_output(command, cwd=ROOT, stderr=subprocess.DEVNULL), 16) % TURNS
        )
    return 0


def current_turn():
    """It is kept in the environment, so that all of pytest's processes agree."""
    return int(os.environ.setdefault(VARIABLE, str(turn_of_the_commit()))) % TURNS


def resting(nodeids, turn):
    """A file's tests take their turns one after another, so that each quarter takes about as long."""
    earlier = Counter()
    for nodeid in nodeids:
        file = nodeid.partition("::")[0]
        if (zlib.crc32(file.encode()) + earlier[file]) % TURNS != turn:
            yield nodeid
        earlier[file] += 1
