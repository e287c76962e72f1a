"""Results that must not depend on the order of evaluation, or on the platform's index type."""

import math

import numpy as np
import pytest

import minigrad as mg
from minigrad.ops import reduce, select


@pytest.mark.parametrize(("dtype", "big"), [(mg.float32, 1e30), (mg.float64, 1e300)])
def test_a_running_product_stays_in_range(dtype, big):
    x = mg.tensor([0, 1, big, big], dtype, requires_grad=True)
    x.cumprod(0).sum().backward()
    assert x.cumprod(0).tolist() == [0] * 4
    assert x.grad.tolist() == [math.inf, 0, 0, 0]
    y = mg.tensor([1 / big, big, big, 1 / big], dtype)
    assert y.cumprod(0).tolist() == pytest.approx([1 / big, 1, big, 1])


def test_indices_are_int64_where_numpys_are_int32(monkeypatch):
    for op in reduce.argmax, reduce.argmin, select.argsort:
        narrow = lambda *x, wide=op.forward, **args: wide(*x, **args).astype(np.int32)  # noqa: E731
        monkeypatch.setattr(op, "forward", narrow)
    x = mg.tensor([[1.0, 3.0, 2.0]])
    found = [x.argmax(), x.argmin(1), x.max(1).indices, x.topk(2).indices, x.long().argsort()]
    assert [index.dtype for index in found] == [mg.int64] * 5
    assert x.gather(1, x.argmax(1, keepdim=True)).item() == 3
