"""Values that can be worked out by hand, and the edges of each domain."""

import inspect
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import reference

INF, NAN = math.inf, math.nan
IMAGE = [[[[0, 1], [2, 3]]]]
ONE_BIN = {"output_size": (1, 1)}
TABLE = [[1, 10], [2, 20], [4, -40]]

VALUES = [
    ("bce_with_logits", ([-17], [0]), {}, 4.139937633089748e-08),
    ("bce_with_logits", ([-120], [1], None, [1]), {}, 120),
    ("bce_with_logits", ([20], [0]), {}, 20 + math.exp(-20)),
    ("bce_with_logits", ([0], [0.25], [2], [3]), {}, 2 * (0.75 + 0.75) * math.log(2)),
    ("bce_with_logits", ([INF, INF, -INF], [1, 0, 0]), {"reduction": "none"}, [0, INF, 0]),
    ("bce_with_logits", ([], []), {}, NAN),
    ("bce_with_logits", ([], []), {"reduction": "sum"}, 0),
    ("kl_div", ([[-1, -2]], [[1, 0]]), {"reduction": "none"}, [[1, 0]]),
    ("kl_div", ([[-1, -2]], [[1, 1]]), {}, 1.5),
    ("kl_div", ([[-1, -2]], [[1, 1]]), {"reduction": "batchmean"}, 3),
    ("kl_div", ([-INF], [0]), {}, 0),
    ("kl_div", ([-3, -1], [0, -INF]), {"reduction": "sum", "log_target": True}, 3),
    ("embedding_bag", ([[1], [2]], [0], [0, 1]), {"mode": "max"}, [[1], [0]]),
    ("embedding_bag", (TABLE, [[0, 2], [1, 1]]), {}, [[2.5, -15], [2, 20]]),
    ("embedding_bag", (TABLE, [0, 2, 1], [0]), {"padding_idx": -1}, [[1.5, 15]]),
    (
        "embedding_bag",
        (TABLE, [2], [0, 1]),
        {"mode": "max", "include_last_offset": True},
        [[4, -40]],
    ),
    ("embedding_bag", (TABLE, [0, 1], [0], [2, -1]), {"mode": "sum"}, [[0, 0]]),
    (
        "roi_align",
        (IMAGE, [[0, 0, 0, 1, 1]]),
        {**ONE_BIN, "sampling_ratio": 2, "aligned": True},
        [[[[0.375]]]],
    ),
    ("roi_align", (IMAGE, [[0, 0, 0, 1, 1]]), {**ONE_BIN, "sampling_ratio": 2}, [[[[1.5]]]]),
    (
        "roi_align",
        (np.ones((1, 1, 2, 2)), [[0, 0, 0, 1, 1]]),
        {**ONE_BIN, "sampling_ratio": 2, "mode": "max"},
        [[[[1]]]],
    ),
    ("roi_align", (IMAGE, [[0, 1, 1, 1, 1]]), {**ONE_BIN, "aligned": True}, [[[[0]]]]),
    ("roi_align", (IMAGE, [[0, 9, 9, 10, 10]]), {"output_size": 1}, [[[[0]]]]),
    ("nms", ([[0, 0, 1, 2], [0, 0, 1, 1]], [2, 1]), {"iou_threshold": 0.5}, [0, 1]),
    ("nms", ([[0, 0, 1, 2], [0, 0, 1, 1]], [2, 1]), {"iou_threshold": 0.5, "offset": 1}, [0]),
    ("nms", ([[0, 0, 1, 1], [5, 5, 6, 6]], [-2, -1]), {"iou_threshold": 0}, [1, 0]),
    ("nms", ([[0, 0, 0, 0], [0, 0, 0, 0]], [2, 1]), {"iou_threshold": 0}, [0, 1]),
    (
        "nms",
        ([[0, 0, 4, 4], [1, 0, 4, 4]], [1, 2]),
        {"iou_threshold": 0.5, "center_point_box": True},
        [1],
    ),
    (
        "nms",
        ([[0, 0, 1, 1], [5, 5, 6, 6]], [1, 2]),
        {"iou_threshold": 0, "score_threshold": 1},
        [1],
    ),
    (
        "nms",
        ([[0, 0, 1, 1], [5, 5, 6, 6]], [1, 2]),
        {"iou_threshold": 0, "max_output_boxes": 1},
        [1],
    ),
]

OUTSIDE = [
    ("kl_div", ([0], [-1]), {}, "target"),
    ("kl_div", ([0, 0], [1, 1, 1]), {}, "target"),
    ("kl_div", ([0], [1]), {"reduction": "avg"}, "reduction"),
    ("kl_div", (["a"], [1]), {}, "input"),
    ("bce_with_logits", ([0], [2]), {}, "target"),
    ("bce_with_logits", ([0, 0], [0, 0], [1, 1, 1]), {}, "weight"),
    ("bce_with_logits", ([0], [0]), {"reduction": "batchmean"}, "reduction"),
    ("embedding_bag", (TABLE, [0], []), {"mode": "max"}, "offsets"),
    ("embedding_bag", (TABLE, [0]), {}, "offsets"),
    ("embedding_bag", (TABLE, [0, 1], [0, 2, 1]), {}, "offsets"),
    ("embedding_bag", (TABLE, [3], [0]), {}, "indices"),
    ("embedding_bag", (TABLE, [0], [0], [1]), {}, "per_sample_weights"),
    ("embedding_bag", (TABLE, [0], [0]), {"padding_idx": 3}, "padding_idx"),
    ("embedding_bag", ([[NAN]], [0], [0]), {"mode": "max"}, "weight"),
    ("roi_align", (IMAGE, [[1, 0, 0, 1, 1]]), ONE_BIN, "rois"),
    ("roi_align", (IMAGE, [[0, 1, 0, 0, 1]]), ONE_BIN, "rois"),
    ("roi_align", (IMAGE, [[0, 0, 0, NAN, 1]]), ONE_BIN, "rois"),
    ("roi_align", (IMAGE, [[0, 0, 0, 1, 1]]), {"output_size": (0, 1)}, "output_size"),
    ("nms", ([[1, 0, 0, 1]], [1]), {"iou_threshold": 0.5}, "boxes"),
    ("nms", ([[0, 0, 1, 1]], [NAN]), {"iou_threshold": 0.5}, "scores"),
    ("nms", ([[0, 0, 1, 1]], [1]), {"iou_threshold": 1.5}, "iou_threshold"),
]


@pytest.mark.parametrize(("op", "inputs", "attrs", "right"), VALUES)
def test_value(op, inputs, attrs, right):
    found = getattr(reference, op)(*inputs, **attrs)
    assert type(found) is np.ndarray
    assert found.dtype == (np.int64 if op == "nms" else np.float64)
    assert found.shape == np.shape(right)
    np.testing.assert_allclose(found, right, rtol=1e-15)


@pytest.mark.parametrize(("op", "inputs", "attrs", "argument"), OUTSIDE)
def test_outside_the_domain_names_the_argument(op, inputs, attrs, argument):
    with pytest.raises(ValueError, match=f"^{argument} "):
        getattr(reference, op)(*inputs, **attrs)


def test_starts_from_the_inputs_as_rounded():
    x = np.array([-0.1], ml_dtypes.bfloat16)
    assert reference.kl_div(x, np.ones_like(x)) == -float(x[0]) != 0.1


def test_signature_is_the_ops_own():
    parameters = inspect.signature(reference.kl_div).parameters
    assert list(parameters) == ["input", "target", "reduction", "log_target"]


def test_imports_only_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import reference; "
        "[getattr(reference, op) for op in reference.__all__]; "
        "new = {name.split('.')[0] for name in set(sys.modules) - before}; "
        "print(sorted(new - sys.stdlib_module_names - {'numpy'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "['reference']\n"
