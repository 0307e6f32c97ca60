"""The command line. Each command is a module, imported only when it is used, whose `main` takes the
command's own arguments by name, and the shared ones as `options`.
"""

import argparse
import contextlib
import errno
import importlib
import os
import sys
import traceback
from collections.abc import Sequence

from conformance.core.descriptors import fill_standard_descriptors
from conformance.core.errors import UsageError
from conformance.planning.options import PATH, PREFIX, Options, add_options
from conformance.suite.interrupts import interrupt_on_sigterm

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_JUDGING = (
    "--backend",
    "--opset",
    "--provider",
    "--device",
    "--precision",
    "--case-timeout",
    "--memory-limit",
    "--no-cache",
    "--ledger",
    "--no-ledger",
)


@interrupt_on_sigterm()
def main(arguments: Sequence[str], **registries: object) -> int:
    """`registries` may give the command other `known` ops and backends than ours."""
    _open_standard_streams()
    namespace = _parser().parse_args(arguments)
    own = {name: value for name, value in vars(namespace).items() if not name.startswith(PREFIX)}
    if len(own) < len(vars(namespace)):
        own["options"] = Options.of(namespace)
    try:
        command = importlib.import_module(f"{__name__}.{own.pop('module')}")
        status: int = command.main(**own, **registries)
        sys.stdout.flush()
    except UsageError as error:
        print(f"opconform: {error}", file=sys.stderr)
        return 2
    except MemoryError as error:
        detail = f": {error}" * bool(str(error))
        print(
            f"opconform: out of memory{detail}. Use smaller inputs, or allow more", file=sys.stderr
        )
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return _without_room(error)
        traceback.print_exc()
        print("opconform: the suite itself broke; this is a bug in opconform.", file=sys.stderr)
        return 3
    return status


def _open_standard_streams() -> None:
    fill_standard_descriptors()
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if (stream := getattr(sys, name)) is None:
            setattr(
                sys,
                name,
                os.fdopen(number, "w" if number else "r", errors="replace", closefd=False),
            )
        elif number and hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")


def _without_room(error: OSError) -> int:
    with contextlib.suppress(OSError):
        print(
            f"opconform: cannot write {error.filename or 'the output'}: {error.strerror}",
            file=sys.stderr,
        )
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python tries again at exit.
    return 2


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *unused: object) -> None:
        print("opconform", importlib.import_module("importlib.metadata").version("opconform"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="opconform",
        description="Is this difference rounding or a bug, whose bug, and what shows it?",
        epilog="Exit status: 0 nothing new diverges, 1 a new divergence, "
        "2 wrong input or nothing to check, 3 the suite itself broke, "
        "4 nothing wrong was seen, but not all could be checked.",
    )
    parser.add_argument(
        "--version",
        action=_Version,
        nargs=0,
        default=argparse.SUPPRESS,
        help="show the version and exit",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, text: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        added.set_defaults(module=module)
        return added

    run = command("run", "run", "run the suite and write a report")
    add_options(run.add_argument)
    run.add_argument(
        "-n", dest="processes", metavar="N", default="auto", help="processes (default: auto)"
    )
    _add_junit_file(run, "job")

    listing = command("list", "listing", "show the ops, backends and known divergences")
    listing.add_argument("what", nargs="?", help="ops, backends, divergences or gaps")
    add_options(listing.add_argument, ("--op", "--backend", "--dtype", "--ledger", "--no-ledger"))

    replay = command("replay", "replay", "judge one input, or one graph, on the chosen backends")
    replay.add_argument("file", metavar="CASE.json", type=PATH)
    replay.add_argument(
        "--json", dest="as_json", action="store_true", help="print a list of objects"
    )
    add_options(replay.add_argument, (*_JUDGING, "--dtype", "--accept-unjudged"))
    _add_op_file(replay)

    check = command("check", "check", "check a model layer by layer, and name the first wrong one")
    check.add_argument(
        "model",
        metavar="MODEL",
        help="an .onnx file, or FILE.py:FUNC, where FUNC() returns (module, example_inputs)",
    )
    check.add_argument(
        "--inputs",
        metavar="PATH",
        type=PATH,
        action="append",
        default=[],
        help="for an .onnx file: an .npz file, or a test_data_set folder; repeat it",
    )
    check.add_argument(
        "--against",
        metavar="ORIGINAL.onnx",
        type=PATH,
        help="the model that this one was converted from, and must still be",
    )
    check.add_argument(
        "--budget",
        metavar="X",
        help="with --against: the relative error that a lossy conversion may cost (default: 0.1)",
    )
    check.add_argument(
        "--shape",
        metavar="NAME=1x128",
        action="append",
        default=[],
        help="for generated inputs: an input's shape, or a dynamic axis's size; repeat it",
    )
    check.add_argument(
        "--accept-unjudged",
        metavar="TYPE[,TYPE]",
        action="append",
        default=[],
        help="types of node, such as a custom op, to take on trust where they cannot be judged",
    )
    add_options(
        check.add_argument, (*_JUDGING, "--dtype", "--profile", "--examples", "--seed", "--out")
    )
    _add_junit_file(check, "configuration, and for the comparison")

    report = command("report", "report", "merge results files and render them")
    report.add_argument(
        "files", nargs="+", metavar="RESULTS", type=PATH, help="files or output folders"
    )
    report.add_argument("--keep", metavar="N", help="keep only the errors of the last N nights")
    add_options(report.add_argument, ("--out",))

    diff = command(
        "diff",
        "diff",
        "what changed between two results; exits 1 on a regression, 4 if not all was compared",
    )
    diff.add_argument("old", metavar="OLD", type=PATH, help="a results file or an output folder")
    diff.add_argument("new", metavar="NEW", type=PATH)
    diff.add_argument("--format", default="text", metavar="NAME", help="text, markdown or html")
    diff.add_argument(
        "--out", metavar="DIR", type=PATH, help="also write diff.md and diff.html there"
    )
    repro = command("repro", "repro", "write a standalone script and a draft bug report")
    repro.add_argument(
        "finding",
        metavar="FINDING",
        help="the id of a finding, an entry or a wrong layer, or CASE.json",
    )
    repro.add_argument(
        "--results", metavar="PATH", type=PATH, help="the results file, or its folder"
    )
    repro.add_argument(
        "--out", metavar="DIR", type=PATH, help="default: conformance-report/repro/FINDING"
    )
    add_options(repro.add_argument, _JUDGING)
    _add_op_file(repro)
    return parser


def _add_junit_file(command: argparse.ArgumentParser, case: str) -> None:
    text = f"also write a test case for each {case}"
    command.add_argument("--junitxml", "--junit-xml", metavar="FILE", help=text)


def _add_op_file(command: argparse.ArgumentParser) -> None:
    text = "the file that declares the op, if it is your own"
    command.add_argument("--op", dest=PREFIX + "op", action="append", metavar="FILE.py", help=text)
