"""Random programs, with random changes between their calls, compiled beside eager."""

import contextlib

from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from both_ways import compare

TERMS = ["a", "b", "w", "x", "buffer", "k", "rate", "array", "box[0]"]
MATRICES = st.sampled_from(TERMS[:5])
FORMS = [
    *["({0} + {any})", "({0} * {any})", "({0} - {1}).tanh()", "({0} @ {1})", "{0}.T", "{0}.relu()"],
    *["{0}[rows]", "{0}[:, rows]", "{0}.softmax(0)", "({0} + {1}.sum(0))", "({0} * {1}[0, 1])"],
    *["mg.where({0} > 0.1, {1}, {any})", "mg.cat([{0}[1:], {1}[:1]])", "{0}.cumsum(1)"],
    *["({0} * mg.rand(3))", "({0} if {1}.sum() > 0.01 else -{0})", "{0}.detach()"],
    *["({0} + {1}.mean().item())", "{0}.float().double()", "{0}.reshape(-1)[::-1].reshape(3, 3)"],
]
STATEMENTS = [
    *["a = {0} * 1", "b = {0} * 1", "a[rows] = {0}", "b[0] += {0}[1]", "a.T[1:] *= {0}[:2].tanh()"],
    *["buffer.copy_({0}.detach().tanh())", "buffer[rows] += 0.25", "w.data[0] *= 0.5"],
    *["w.grad = None", "w.data = {0}.detach().tanh()", "box[0] = {0}.tanh().mean().item()"],
]
CHANGES = [
    *["", "k += 1", "rate /= 2", "array[0] += 1", "box[0] = 0.75", "x = mg.randn(3, 3)", "x = x.T"],
    *[
        "x = buffer",
        "rows = mg.randint(-3, 3, (3,))",
        "rows = mg.tensor([0, 1, 3])",
        "w.grad = None",
    ],
    *[
        "w.data[1] = 0.5",
        "buffer = mg.randn(3, 3)",
        "held = buffer[0]",
        "held = w.detach().numpy()",
    ],
    *["w.requires_grad_(not w.requires_grad)", "x = x.float()", "buffer.zero_()"],
]
expressions = st.recursive(
    MATRICES,
    lambda inner: st.builds(
        lambda form, a, b, c: form.format(a, b, any=c),
        st.sampled_from(FORMS),
        inner,
        inner,
        st.sampled_from(TERMS),
    ),
    max_leaves=4,
)
statements = st.builds(str.format, st.sampled_from(STATEMENTS), expressions)

SOURCE = """
w, buffer, x = mg.randn(3, 3, requires_grad=True), mg.randn(3, 3), mg.randn(3, 3)
k, rate, array, box, rows, held = 1, 0.5, mg.randn(3).numpy().copy(), [0.5], mg.tensor([2, 0, 2]), 0
def f(x, rows, rate):
    a, b = w * x, x.double().sin()
    {}
    loss = (a * b).tanh().sum()
    if loss.requires_grad:
        loss.backward()
        w.data -= rate * w.grad.tanh() / 8
    return loss, b.detach() + 0
"""


@settings(max_examples=60)
@given(st.lists(statements, min_size=1, max_size=5), st.lists(st.sampled_from(CHANGES), max_size=6))
def test_random_programs(lines, changes):
    def script(compile):
        names = {"__name__": "script", "mg": mg}
        exec(SOURCE.format("\n    ".join(lines)), names)
        f = compile(names["f"])
        for change in ["", "", *changes, ""]:
            exec(change, names)
            result = "raised"
            with contextlib.suppress(IndexError):
                result = f(names["x"], names["rows"], names["rate"])
            yield result, eval("w, w.grad, buffer, x, box, held, mg.rand(1)", names)

    _, warnings = compare(script, native=False)
    assert all("shares memory" in text or "keep changing" in text for text in warnings)
