"""Small models with control flow, sequences and functions, each with its inputs."""

import numpy as np
import onnx

from tests.small_models import model

_RNG = np.random.default_rng(0)
ROWS = _RNG.normal(size=(2, 8)).astype(np.float32)
STEPS = _RNG.normal(size=(2, 5, 8)).astype(np.float32)
_WEIGHTS = {"w": _RNG.normal(0, 0.4, (8, 8)), "zero": 0.0, "half": 0.5, "on": True}
_COUNTS = {"first": np.int64(0), "one": np.int64(1), "two": np.int64(2)}
_ROWS = "float[2, 8]"
_TURN = "(int64 i, bool go, float[2, 8] h) => (bool again, float[2, 8] next"


def _model(signature, body, opset=20, kind="float", **weights):
    used = {
        n: a
        for n, a in (_WEIGHTS | _COUNTS | weights).items()
        if f"{n}," in body or f"{n})" in body
    }
    if kind == "float16":
        used = {n: np.float16(a) if np.asarray(a).dtype.kind == "f" else a for n, a in used.items()}
    return model(signature.replace("float", kind), body.replace("float", kind), opset, **used)


def branches(test="total = ReduceSum<keepdims = 0>(x) [test] c = Greater(total, zero)", x=None):
    body = f"""{test}
        [choice] b = If<
            then_branch = t () => ({_ROWS} r) {{ [product] p = MatMul(x, w) [squash] r = Tanh(p) }},
            else_branch = e () => ({_ROWS} r) {{ [wave] r = Sin(x) }}>(c)
        [after] y = Cos(b)"""
    return _model(f"(float[n, 8] x) => ({_ROWS} y)", body), {"x": np.abs(ROWS) if x is None else x}


def recurrence(trips=4, kind="float"):
    body = f"""[loop] last, every = Loop<body = b {_TURN}, {_ROWS} row) {{
            again = Identity(go) [product] p = MatMul(h, w) [sum] s = Add(p, x)
            [squash] next = Tanh(s) [wave] row = Sin(next) }}>(trips, on, x)
        [after] y = Cos(last)"""
    signature = f"({_ROWS} x, int64 trips) => ({_ROWS} y, float[t, 2, 8] every)"
    x = ROWS.astype(kind.replace("float16", "f2").replace("float", "f4"))
    return _model(signature, body, kind=kind), {"x": x, "trips": np.array(trips)}


def halving(limit=0.1):
    """Until its largest element is below the limit."""
    body = f"""[loop] y = Loop<body = b {_TURN}) {{
            [halve] next = Mul(h, half) [largest] m = ReduceMax<keepdims = 0>(next)
            [test] again = Greater(m, limit) }}>("", on, x)"""
    return _model(f"({_ROWS} x) => ({_ROWS} y)", body, limit=limit), {"x": ROWS}


def nested():
    """A loop of i iterations in the i-th of another, whose body takes each branch in turn."""
    body = f"""[outer] y = Loop<body = b {_TURN}) {{
        again = Identity(go)
        [inner] next = Loop<body = c (int64 j, bool c1, {_ROWS} g) => (bool c2, {_ROWS} k) {{
            c2 = Identity(c1) rest = Mod(j, two) is_even = Equal(rest, first)
            [choice] k = If<then_branch = t () => ({_ROWS} r) {{ [even] r = Sin(g) }},
                else_branch = e () => ({_ROWS} r) {{ [odd] r = MatMul(g, w) }}>(is_even)
        }}>(i, on, h) }}>(trips, on, x)"""
    return _model(f"({_ROWS} x) => ({_ROWS} y)", body, trips=np.int64(4)), {"x": ROWS}


def scan(opset=20):
    body = f"""[scan] y, every = Scan<num_scan_inputs = 2, scan_input_axes = [1, -2],
        scan_input_directions = [1, 0], scan_output_axes = [-1], scan_output_directions = [1],
        body = b ({_ROWS} h, {_ROWS} back, {_ROWS} forth) => ({_ROWS} next, {_ROWS} row) {{
            [product] p = MatMul(h, w) [sum] s = Add(p, back) [squash] next = Tanh(s)
            [scale] row = Mul(next, forth) }}>(x, steps, steps)"""
    signature = f"({_ROWS} x, float[2, 5, 8] steps) => ({_ROWS} y, float[2, 8, 5] every)"
    return _model(signature, body, opset), {"x": ROWS, "steps": STEPS}


def scan_of_batches():
    body = """[scan] y, every = Scan<num_scan_inputs = 1, directions = [1],
        body = b (float[8] h, float[8] step) => (float[8] next, float[8] row) {
            [sum] s = Add(h, step) [squash] next = Tanh(s) row = Identity(s) }>("", x, steps)"""
    signature = f"({_ROWS} x, float[2, 5, 8] steps) => ({_ROWS} y, float[2, 5, 8] every)"
    return _model(signature, body, 8), {"x": ROWS, "steps": STEPS}


def appending(trips=4):
    """As TorchScript exports a list that a loop appends to."""
    body = f"""empty = SequenceEmpty()
        [loop] last, list = Loop<body = b (int64 i, bool go, {_ROWS} h, seq({_ROWS}) before)
            => (bool again, {_ROWS} next, seq({_ROWS}) longer) {{
            again = Identity(go) [product] p = MatMul(h, w) [squash] next = Tanh(p)
            [append] longer = SequenceInsert(before, next) }}>(trips, on, x, empty)
        all = ConcatFromSequence<axis = 0, new_axis = 1>(list) [after] y = Cos(all)"""
    return _model(f"({_ROWS} x) => (float[t, 2, 8] y)", body, trips=np.int64(trips)), {"x": ROWS}


def mapping():
    body = f"""[before] a = Tanh(steps) parts = SplitToSequence<axis = 1, keepdims = 0>(a)
        [map] mapped = SequenceMap<body = b ({_ROWS} part, {_ROWS} other) => ({_ROWS} r) {{
            [sum] s = Add(part, other) [wave] r = Sin(s) }}>(parts, x)
        third = SequenceAt(mapped, two) [after] y = Cos(third)"""
    signature = f"({_ROWS} x, float[2, 5, 8] steps) => ({_ROWS} y, seq({_ROWS}) mapped)"
    return _model(signature, body), {"x": ROWS, "steps": STEPS}


_FUNCTIONS = """
<domain: "mine", opset_import: ["" : 20, "mine" : 1]>
Block <slope: float = 0.5> (a) => (b) { [inner] c = mine.Leak<rate: float = @slope>(a) [wave] b = Sin(c) }
<domain: "mine", opset_import: ["" : 19, "com.microsoft" : 1]>
Leak <rate> (a) => (b) { [leak] c = LeakyRelu<alpha: float = @rate>(a) b = com.microsoft.Gelu(c) }
"""


def calling():
    """Of nested functions, with and without an attribute, and from a loop's body."""
    text = f"""<ir_version: 9, opset_import: ["" : 20, "mine" : 1]>
        g ({_ROWS} x) => ({_ROWS} y) <int64 trips = {{2}}, bool on = {{1}}> {{
            [first] a = mine.Block(x)
            [loop] y = Loop<body = b {_TURN}) {{
                again = Identity(go) [second] next = mine.Block<slope = 0.25>(h) }}>(trips, on, a)
        }}{_FUNCTIONS}"""
    return onnx.parser.parse_model(text), {"x": ROWS}
