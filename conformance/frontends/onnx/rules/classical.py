"""The nodes of ai.onnx.ml that compute: scalers, linear models and trees."""

import itertools

import numpy as np

import reference
from conformance.core.values import ordinary
from conformance.frontends.onnx.domains import for_each_feature, listed, with_defaults
from conformance.frontends.onnx.node import Node
from reference.numerics import Array, Discrete, Precision, Tracked, domain
from reference.numerics.named import picked, read
from reference.numerics.selections import compare
from reference.numerics.tracked import joined
from reference.uncatalogued import trees

_MODES = ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")
_AGGREGATES = ("average", "sum", "min", "max")
_TRANSFORMS = ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT")


def _single(node: Node) -> Precision:
    """Most of these nodes give float32, whatever they take."""
    return node.p.for_dtype("float32")


def _features(node: Node) -> Tracked:
    if isinstance(node[0], Tracked):
        return node[0]
    domain.require(node[0].dtype.kind in "iu", f"it takes no {node[0].dtype}")
    return Tracked.exact(node.p.for_dtype("float64"), ordinary(node[0]))


def _rows(node: Node) -> Tracked:
    domain.has_rank("its input", x := _features(node), 1, 2)
    return x if len(x.shape) == 2 else x[None]


def _scaler(node: Node) -> Tracked:
    x, p = _features(node), _single(node)
    offset, scale = (
        Tracked.exact(p, for_each_feature(name, listed(node, name), x.shape))
        for name in ("offset", "scale")
    )
    found: Tracked = reference.mul.formula(p, reference.sub.formula(p, x, offset), scale)
    return found


def _normalizer(node: Node) -> Tracked:
    """A row whose divisor is 0 stays as it is."""
    p, norm = _single(node), domain.one_of("norm", node.attrs["norm"], "MAX", "L1", "L2")
    x = read(p, "input", _features(node))
    domain.has_rank("its input", x, 1, 2)
    if norm == "MAX":
        domain.no_nan("its input", x.value)
        by = reference.amax.formula(p, x, dim=-1, keepdim=True)
        return picked(by.value != 0, reference.div.formula(p, x, by), x)
    found = reference.normalize.formula(p, x, p=int(norm[1]), dim=-1, eps=0)
    return picked(x.value.any(-1, keepdims=True), found, x)


def _binarizer(node: Node) -> Tracked | Array:
    if isinstance(node[0], Tracked):
        domain.no_nan("its input", node[0].value)
        return compare(np.greater, node[0], Tracked.exact(node.p, node.attrs["threshold"]))
    return np.asarray(node[0] > node.attrs["threshold"], node[0].dtype)


def _transformed(scores: Tracked, transform: str | int) -> Tracked:
    name = _TRANSFORMS[transform] if transform in range(len(_TRANSFORMS)) else transform  # type: ignore[index]
    domain.require(name in _TRANSFORMS[:3], f"its post_transform is {name}")
    if name == "LOGISTIC":
        return trees.probability(scores)
    return reference.softmax.formula(scores.p, scores, dim=-1) if name == "SOFTMAX" else scores


def _transformed_targets(node: Node, scores: Tracked) -> Tracked:
    transform = node.attrs["post_transform"]
    is_plain = scores.shape[1] > 1 or transform in (0, "NONE")
    domain.require(is_plain, "runtimes differ on whether a single target is transformed")
    return _transformed(scores, transform)


def _linear(node: Node, count: int) -> Tracked:
    x, weights, bias = _rows(node), listed(node, "coefficients"), listed(node, "intercepts")
    fits = count > 0 and len(weights) == count * x.shape[1]
    domain.require(fits, f"{len(weights)} coefficients are not {count} for each of its features")
    domain.require(len(bias) in (0, count), f"it must have {count} intercepts, not {len(bias)}")
    weights = weights.reshape(count, x.shape[1])
    found: Tracked = reference.linear.formula(
        _single(node), x, weights, bias if len(bias) else None
    )
    return found


def _labels(node: Node) -> Array:
    found = listed(node, "classlabels_strings", "classlabels_int64s", "classlabels_ints")
    domain.require(len(found) > 1, "it must name at least two classes")
    return found


def _linear_classifier(node: Node) -> tuple[Discrete, Tracked]:
    """`multi_class` only tells how it was trained."""
    labels = _labels(node)
    scores = _linear(node, len(labels))
    return trees.top_class(scores, labels), _transformed(scores, node.attrs["post_transform"])


def _votes(leaves: Array, targets: Array, weights: Array, shape: tuple[int, int]) -> Array:
    domain.require(len(leaves) == len(targets) == len(weights), "its votes' lists differ in length")
    known = (targets >= 0) & (targets < shape[1])
    domain.require(known.all(), f"a vote is for none of its {shape[1]} targets")
    domain.no_nan("its votes", weights)
    found = np.full(shape, np.nan)
    found[leaves, targets] = weights
    domain.require(np.count_nonzero(found == found) == len(weights), "a leaf votes twice")
    return found


def _nan_is_true(node: Node, count: int) -> Array:
    found = listed(node, "nodes_missing_value_tracks_true")
    return found != 0 if len(found) else np.zeros(count, bool)


def _old_forest(node: Node, voters: str, count: int) -> trees.Forest:
    """Its leaves are among its nodes, which are named by tree and number. A tree's first node is its root."""
    modes, own = listed(node, "nodes_modes"), listed(node, "nodes_treeids")
    nodes = {
        name: listed(node, f"nodes_{name}", f"nodes_{name}_as_tensor")
        for name in ("nodeids", "featureids", "values", "truenodeids", "falsenodeids")
    } | {"missing": _nan_is_true(node, len(modes))}
    lengths = {len(each) for each in (own, modes, *nodes.values())}
    domain.require(len(lengths) == 1, "its lists of nodes differ in length")
    is_leaf = modes == "LEAF"
    places = np.where(is_leaf, -np.cumsum(is_leaf), np.cumsum(~is_leaf) - 1)
    table = dict(
        zip(zip(own.tolist(), nodes["nodeids"].tolist(), strict=True), places, strict=True)
    )

    def named(in_trees: Array, numbers: Array) -> Array:
        keys = [*itertools.zip_longest(in_trees.tolist(), numbers.tolist())]
        domain.require(all(key in table for key in keys), "a tree names a node that it lacks")
        return np.array([table[key] for key in keys], np.int64)

    leaves = ~named(listed(node, f"{voters}_treeids"), listed(node, f"{voters}_nodeids"))
    domain.require((leaves >= 0).all(), "a node that is no leaf has a vote")
    weights = listed(node, f"{voters}_weights", f"{voters}_weights_as_tensor")
    tests = {f"BRANCH_{mode}": at for at, mode in enumerate(_MODES)}
    branches = {name: each[~is_leaf] for name, each in nodes.items()}
    return trees.Forest(
        places[np.unique(own, return_index=True)[1]],
        branches["featureids"],
        np.array([tests.get(mode, trees.MEMBER + 1) for mode in modes[~is_leaf]], np.int64),
        branches["values"],
        named(own[~is_leaf], branches["truenodeids"]),
        named(own[~is_leaf], branches["falsenodeids"]),
        branches["missing"],
        _votes(leaves, listed(node, f"{voters}_ids"), weights, (int(is_leaf.sum()), count)),
    )


def _old_scores(node: Node, forest: trees.Forest, aggregate: str = "sum") -> Tracked:
    base, count = listed(node, "base_values", "base_values_as_tensor"), forest.votes.shape[1]
    domain.require(len(base) in (0, count), f"it must have {count} base_values, not {len(base)}")
    start = Tracked.constant(_single(node), base if len(base) else 0)
    return trees.scores(forest, _compared(node), aggregate, start)


def _compared(node: Node) -> Tracked:
    x = _rows(node)
    is_held = isinstance(node[0], Tracked) or _single(node).storage.holds(x.value).all()
    domain.require(is_held, "ONNX does not say how such large whole numbers meet a threshold")
    return x


def _tree_regressor(node: Node) -> Tracked:
    aggregate = domain.one_of("aggregate", node.attrs["aggregate_function"].lower(), *_AGGREGATES)
    forest = _old_forest(node, "target", node.attrs.get("n_targets", 1))
    return _transformed_targets(node, _old_scores(node, forest, aggregate))


def _tree_classifier(node: Node) -> tuple[Discrete, Tracked]:
    """ONNX's text is silent on two classes with votes for only one. Converters write the second class's
    probability there, or its logit with LOGISTIC.
    """
    labels, transform = _labels(node), node.attrs["post_transform"]
    if len(labels) > 2 or len(np.unique(listed(node, "class_ids"))) > 1:
        scores = _old_scores(node, _old_forest(node, "class", len(labels)))
        return trees.top_class(scores, labels), _transformed(scores, transform)
    forest = _old_forest(node, "class", 1)
    is_logit = (forest.votes < 0).any()
    is_usual = transform == ("LOGISTIC" if is_logit else "NONE")
    domain.require(is_usual, f"runtimes differ on {transform} of one score for two classes")
    second = _old_scores(node, forest)
    first = -second if is_logit else reference.sub.formula(second.p, 1.0, second)
    scores = joined((first, second), np.hstack)
    return trees.top_class(scores, labels), _transformed(scores, transform)


def _tree_ensemble(node: Node) -> Tracked:
    def children(side: str) -> Array:
        places, is_leaf = (listed(node, f"nodes_{side}{each}") for each in ("nodeids", "leafs"))
        domain.require(len(places) == len(is_leaf), "its lists of nodes differ in length")
        return np.where(is_leaf, ~places, places)

    tests, weights = listed(node, "nodes_modes"), listed(node, "leaf_weights")
    members, shape = listed(node, "membership_values"), (len(weights), node.attrs["n_targets"])
    forest = trees.Forest(
        listed(node, "tree_roots"),
        listed(node, "nodes_featureids"),
        tests,
        listed(node, "nodes_splits"),
        children("true"),
        children("false"),
        _nan_is_true(node, len(tests)),
        _votes(np.arange(len(weights)), listed(node, "leaf_targetids"), weights, shape),
        np.split(members, np.flatnonzero(members != members))[: np.sum(tests == trees.MEMBER)],
    )
    aggregate = domain.one_of("aggregate_function", node.attrs["aggregate_function"], 0, 1, 2, 3)
    scores = trees.scores(forest, _rows(node), _AGGREGATES[aggregate], Tracked.exact(node.p, 0))
    return _transformed_targets(node, scores)


RULES = with_defaults(
    "ai.onnx.ml",
    {
        "Scaler": _scaler,
        "Normalizer": _normalizer,
        "Binarizer": _binarizer,
        "LinearRegressor": lambda n: _transformed_targets(n, _linear(n, n.attrs["targets"])),
        "LinearClassifier": _linear_classifier,
        "TreeEnsembleRegressor": _tree_regressor,
        "TreeEnsembleClassifier": _tree_classifier,
        "TreeEnsemble": _tree_ensemble,
    },
)
