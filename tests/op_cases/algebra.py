"""Cases for reductions and linear algebra."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from minigrad.ops import algebra, reduce
from op_cases import along, one_dim


def matmul(d):
    sizes = hnp.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=2, min_side=0, max_side=3
    )
    return list(map(d.array, d.draw(sizes).input_shapes)), {}


def linear(d):
    size, out = d.shape(min_dims=1), d.pick(0, 1, 2)
    return [d.array(size), d.array((out, size[-1])), d.array((out,))][: d.pick(2, 3)], {}


def einsum(d):
    sides = {letter: d.pick(0, 1, 2, 3) for letter in "ijk"}
    terms = d.draw(st.lists(st.text("ijk", max_size=3), min_size=1, max_size=3))
    letters = d.draw(st.permutations(sorted(set("".join(terms)))))
    output = "".join(letters[: d.dim(len(letters) + 1)])
    inputs = [d.array(tuple(sides[letter] for letter in term)) for term in terms]
    return inputs, {"equation": f"{','.join(terms)}->{output}"}


def solve(d):
    (a, b), n = d.shapes(2), d.pick(1, 2, 3)
    return [d.array((*a, n, n)) + 4 * np.eye(n), d.array((*b, n, d.pick(1, 2)))], {}


TABLE = [
    ([reduce.sum, reduce.prod, reduce.any, reduce.all], along()),
    ([reduce.mean, reduce.max, reduce.min, reduce.logsumexp], along(1)),
    ([reduce.norm], along(p=[2, 3, 1.5])),
    ([reduce.var, reduce.std], along(2, correction=[0, 1])),
    ([reduce.softmax, reduce.log_softmax, reduce.center, reduce.magnitude], along(keepdim=False)),
    ([reduce.layer_norm, reduce.batch_norm], along(keepdim=False, eps=[0.01])),
    ([reduce.cumsum, reduce.cumprod], one_dim()),
    ([reduce.argmax, reduce.argmin], one_dim(1, keepdim=False)),
    ([algebra.matmul], matmul),
    ([algebra.linear], linear),
    ([algebra.einsum], einsum),
    ([algebra.solve], solve),
]
