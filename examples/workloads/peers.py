"""The tiny workloads under the libraries that take a function of arrays."""

import functools
import importlib

import numpy as np
from workloads.tiny import LR


def descend(work, loss_and_grads):
    weights = [w.copy() for w in work.weights]

    def step():
        loss, grads = loss_and_grads(weights)
        for w, grad in zip(weights, grads):
            w -= LR * grad
        return loss

    return step


def with_jax(work, scan=False):
    import jax

    if scan and not hasattr(work, "scanned"):
        return None
    f = functools.partial(work.scanned, jax) if scan else functools.partial(work.loss, jax.numpy)

    @jax.jit
    def update(weights):
        loss, grads = jax.value_and_grad(f)(weights)
        return loss, [w - LR * grad for w, grad in zip(weights, grads)]

    weights = list(map(jax.numpy.array, work.weights))

    def step():
        loss, weights[:] = update(weights)
        return loss.block_until_ready()

    return step


def with_autograd(work):
    autograd, xp = map(importlib.import_module, ["autograd", "autograd.numpy"])
    return descend(work, autograd.value_and_grad(functools.partial(work.loss, xp)))


def with_mygrad(work):
    import mygrad

    def loss_and_grads(weights):
        tensors = [mygrad.tensor(w) for w in weights]  # pyright: ignore
        loss = work.loss(mygrad, tensors)
        loss.backward()
        return loss.data, [tensor.grad for tensor in tensors]

    return descend(work, loss_and_grads)


def with_micrograd(work):
    from micrograd.engine import Value

    if not hasattr(work, "scalar_loss") or getattr(work, "classify", False):
        return None  # It has neither exp nor tanh.

    def loss_and_grads(weights):
        values = [
            np.array([Value(v) for v in w.ravel().tolist()]).reshape(w.shape) for w in weights
        ]
        loss = work.scalar_loss(values)
        loss.backward()
        return np.float64(loss.data), [
            np.reshape([v.grad for v in vs.flat], vs.shape) for vs in values
        ]

    return descend(work, loss_and_grads)


PEERS = {
    "autograd": with_autograd,
    "mygrad": with_mygrad,
    "micrograd": with_micrograd,
}
