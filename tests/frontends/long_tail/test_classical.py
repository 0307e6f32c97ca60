"""The nodes of ai.onnx.ml, and those on strings."""

from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import helper

from conformance.core.values import as_array, is_same
from conformance.frontends.onnx.evaluation import evaluated
from conformance.model.graph.graph import declared
from tests.frontends.fused.nodes import normal, pinned, session_of
from tests.frontends.long_tail.nodes import ml_node, named, node
from tests.small_models import checker, wrong

pytestmark = [pytest.mark.slow, pinned]

ROWS, WEIGHTS = normal(40, 4, scale=2), normal(12).tolist()
GAPS = np.where(normal(40, 4, seed=1) > 1, np.nan, np.rint(ROWS))
WORDS = np.array(["ant", "Bee", "the", "cat dog  eel", "THE"], object)
CLASSES = {"classlabels_int64s": [5, 3, 9], "outputs": "yz"}
TWO = {"classlabels_int64s": [7, 2], "outputs": "yz"}


def forest(voters, targets, trees=30, depth=2, votes=None):
    """Full trees, whose thresholds are whole numbers so that values meet them."""
    rng, found, count = np.random.default_rng(0), defaultdict(list), 2 ** (depth + 1) - 1
    for tree, at in np.ndindex(trees, count):
        is_branch = at < count // 2
        own = {
            "treeids": tree,
            "nodeids": at,
            "featureids": int(rng.integers(4)),
            "values": float(rng.integers(-2, 3)),
            "modes": f"BRANCH_{rng.choice(['LEQ', 'LT', 'GTE', 'GT', 'EQ'])}"
            if is_branch
            else "LEAF",
            "truenodeids": (2 * at + 1) * is_branch,
            "falsenodeids": (2 * at + 2) * is_branch,
            "missing_value_tracks_true": int(rng.integers(2)),
        }
        for name, value in own.items():
            found[f"nodes_{name}"].append(value)
        for target in () if is_branch else targets:
            weight = float(rng.normal() if votes is None else rng.choice(votes))
            own = {"treeids": tree, "nodeids": at, "ids": target, "weights": weight}
            for name, value in own.items():
                found[f"{voters}_{name}"].append(value)
    return dict(found)


def model_of(nodes, given, names, opset=18):
    """With the outputs' types that ONNX infers."""
    inputs, outputs = (
        [declared(*each) for each in given.items()],
        [onnx.ValueInfoProto(name=name) for name in names],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(nodes, "classical", inputs, outputs)
    return onnx.shape_inference.infer_shapes(
        helper.make_model(graph, opset_imports=imports, ir_version=10)
    )


LINEAR = {"coefficients": WEIGHTS, "intercepts": WEIGHTS[:3]}
GRAMS = {"pool_int64s": [0, 1, 0, 1, 2, 2], "ngram_counts": [0, 2], "ngram_indexes": [0, 1, 2, 3]}
GRAMS |= {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 2, "weights": WEIGHTS[:4]}
RIGHT = [
    ml_node("Scaler", ROWS, offset=WEIGHTS[:4], scale=WEIGHTS[4:8]),
    ml_node("Scaler", ROWS.astype(np.int64), offset=[0.3], scale=[0.7]),
    *(ml_node("Normalizer", ROWS.astype(np.float64), norm=norm) for norm in ("MAX", "L1", "L2")),
    ml_node("Binarizer", np.rint(ROWS), threshold=1.0),
    ml_node("Imputer", GAPS, imputed_value_floats=WEIGHTS[:4], replaced_value_float=np.nan),
    ml_node("OneHotEncoder", ROWS, cats_int64s=[1, 0, -2]),
    ml_node("ArrayFeatureExtractor", ROWS, np.array([3, 0])),
    ml_node("FeatureVectorizer", ROWS, ROWS[:, :2], inputdimensions=[4, 2]),
    ml_node("LabelEncoder", GAPS, keys_floats=[1.0, np.nan], values_floats=[4.0, 5.0], opset=21),
    ml_node("LinearRegressor", ROWS, targets=3, **LINEAR),
    *(
        ml_node(
            "LinearClassifier",
            ROWS,
            outputs="yz",
            classlabels_ints=[5, 3, 9],
            post_transform=kind,
            **LINEAR,
        )
        for kind in ("NONE", "SOFTMAX", "LOGISTIC")
    ),
    *(
        ml_node(
            "TreeEnsembleRegressor",
            GAPS,
            n_targets=2,
            base_values=[0.5, -1.0],
            aggregate_function=kind,
            **forest("target", [0, 1]),
        )
        for kind in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    ml_node(
        "TreeEnsembleClassifier",
        GAPS,
        post_transform="SOFTMAX",
        **CLASSES,
        **forest("class", [0, 1, 2]),
    ),
    ml_node(
        "TreeEnsembleClassifier",
        ROWS,
        post_transform="LOGISTIC",
        base_values=[0.3],
        **TWO,
        **forest("class", [0]),
    ),
    ml_node("TreeEnsembleClassifier", ROWS, **TWO, **forest("class", [0], 10, votes=[0, 0.1])),
    *(
        node("TfIdfVectorizer", np.abs(ROWS).astype(np.int64).T, mode=mode, **GRAMS)
        for mode in ("TF", "IDF", "TFIDF")
    ),
]


@pytest.mark.parametrize(**named(RIGHT))
def test_onnxruntime_conforms_and_a_small_fault_does_not(one):
    one.holds()


@pytest.mark.parametrize(
    **named(
        [
            node("StringConcat", WORDS, WORDS[:2, None], opset=20),
            node("StringSplit", WORDS, outputs="yn", opset=20),
            node("StringSplit", WORDS, outputs="yn", delimiter="e", maxsplit=1, opset=20),
            node("StringNormalizer", WORDS, stopwords=["the"], is_case_sensitive=1),
            node("Unique", np.tile(WORDS, 2), outputs="yabc"),
            ml_node("LabelEncoder", WORDS, keys_strings=["the", "ant"], values_int64s=[4, 5]),
            ml_node("CategoryMapper", np.array([4, 6]), cats_strings=["a"], cats_int64s=[4]),
        ]
    )
)
def test_strings_are_those_that_onnxruntime_gives(one):
    found = evaluated([one.proto], one.opset, one.given)
    outputs = session_of(model_of([one.proto], one.given, one.names, one.opset)).run(
        None, one.given
    )
    for name, actual in zip(one.names, outputs, strict=True):
        assert is_same(found[name], as_array(actual))


LEAF = forest("class", [0, 1], 1, 0) | {"class_weights": [0.9, 0.1]}


# Each is a fault of onnxruntime's, beside the answer of ONNX's text.
@pytest.mark.parametrize(
    ("one", "true"),
    [
        (
            ml_node("TreeEnsembleClassifier", ROWS[:1], **TWO, **LEAF),
            [np.int64([7]), np.float32([[0.9, 0.1]])],
        ),
        (
            ml_node(
                "TreeEnsembleRegressor",
                ROWS[:1],
                n_targets=2,
                base_values=[10.0, 20.0],
                **forest("target", [0], 1, 0, [1]),
            ),
            [np.float32([[11, 20]])],
        ),
        (
            ml_node("LabelEncoder", np.float32([np.nan]), keys_floats=[np.nan], values_int64s=[4]),
            [np.int64([4])],
        ),
    ],
    ids=[
        "votes for both of two classes",
        "the base of a target without votes",
        "an old key of NaN",
    ],
)
def test_onnxruntime_is_wrong_on(one, true):
    assert one.symptoms(one.run())
    assert one.symptoms(true) == []


def regressor(**changes):
    return ml_node(
        "TreeEnsembleRegressor", ROWS, n_targets=1, **forest("target", [0], 1, 1) | changes
    )


@pytest.mark.parametrize(
    ("one", "reason"),
    [
        (ml_node("Scaler", ROWS, offset=[1.0, 2.0], scale=[1.0]), "offset must have 4 values"),
        (ml_node("Scaler", ROWS, offset=[1.0], scale=[1.0], axis=0), "Scaler has no axis"),
        (ml_node("LinearRegressor", ROWS, coefficients=WEIGHTS), "12 coefficients are not 1"),
        (regressor(post_transform="LOGISTIC"), "a single target"),
        (regressor(nodes_truenodeids=[9, 0, 0]), "names a node that it lacks"),
        (regressor(nodes_truenodeids=[0, 0, 0]), "has a cycle"),
        (regressor(nodes_featureids=[4, 0, 0]), "beyond the 4 given"),
        (regressor(nodes_values=[0.0]), "differ in length"),
        (regressor(nodes_modes=["BRANCH_ODD", "LEAF", "LEAF"]), "no known mode"),
        (node("StringNormalizer", np.array(["É"], object)), "depends on the locale"),
    ],
    ids=range(10),
)
def test_a_malformed_node_gets_a_reason(one, reason):
    assert reason in one.refusal()


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param({"classlabels_int64s": [5, 3, 9]}, marks=pytest.mark.nightly),
        {"classlabels_strings": ["ant", "bee", "cat"]},
    ],
    ids=["numbers", "strings"],
)
def test_a_pipeline_is_judged_in_full(labels, command, tmp_path):
    trees = {"post_transform": "SOFTMAX", **labels, **forest("class", [0, 1, 2])}
    steps = [
        ("Scaler", ["x"], ["scaled"], {"offset": WEIGHTS[:4], "scale": WEIGHTS[4:8]}),
        ("TreeEnsembleClassifier", ["scaled"], ["label", "scores"], trees),
        ("ZipMap", ["scores"], ["named"], labels),
    ]
    nodes = [helper.make_node(*step, step[0], domain="ai.onnx.ml", **own) for *step, own in steps]
    check = checker(command, tmp_path)
    status, output, found = check(model_of(nodes, {"x": ROWS}, ["label", "named"]), x=ROWS)
    assert (status, found["layers"]) == (0, {"judged": 2, "moved": 1, "unjudged": 0}), output
    (tmp_path / "rolling.py").write_text(
        "import numpy, onnxruntime\n"
        "def load_onnx(model):\n"
        "    session = onnxruntime.InferenceSession(model)\n"
        "    names = [each.name for each in session.get_outputs()]\n"
        "    return lambda inputs: [\n"
        "        numpy.roll(a, 1) if n == 'label' else a\n"
        "        for n, a in zip(names, session.run(None, inputs))\n"
        "    ]\n"
    )
    status, output, found = check(None, "--backend=rolling.py", x=ROWS)
    assert (status, wrong(found)) == (1, [["TreeEnsembleClassifier"]]), output
