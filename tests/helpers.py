"""What many tests need."""

import math

import minigrad as mg

INF, NAN = math.inf, math.nan


def leaf(data):
    return mg.Tensor(data, requires_grad=True)


def gradient(f, data):
    x = leaf(data)
    f(x).sum().backward()
    return x.grad.tolist()


class Scale(mg.autograd.Function):
    @staticmethod
    def forward(ctx, w, a):
        ctx.a = a.numpy() if isinstance(a, mg.Tensor) else a
        return w * a

    @staticmethod
    def backward(ctx, g):
        return g * ctx.a, None
