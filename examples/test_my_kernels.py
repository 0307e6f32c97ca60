"""One result at a time, in a pytest file of your own."""

import numpy as np
import pytest
from my_kernels import sigmoid

import opconform

LOGITS = np.array([-18, -1, 0, 20], np.float32)


def test_sigmoid():
    opconform.assert_conforms("sigmoid", sigmoid(LOGITS), LOGITS)


def test_tanh_loses_the_small_results():
    with pytest.raises(AssertionError, match="input = -18"):
        opconform.assert_conforms("sigmoid", (1 + np.tanh(LOGITS / 2)) / 2, input=LOGITS)
