"""What a picture says, read from its text listing and its DOT source. No layout is run."""

import random
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn


def weight(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def entries(picture):
    """The listing's entries, each on one line."""
    found = re.findall(r"(?m)^ *#\d+ (.*(?:\n +(?:value|grad|1st grad) .*)*)", str(picture))
    return [" ".join(entry.split()) for entry in found]


def entry(picture, start):
    (found,) = [text for text in entries(picture) if text.startswith(start)]
    return found


def marked(picture):
    return [text for text in entries(picture) if "!!" in text]


def nodes(picture):
    return len(re.findall(r"^\s*n\d+ \[", picture.source, re.MULTILINE))


def neuron():
    model = nn.Linear(1, 1)
    model.load_state_dict({"weight": [[2.0]], "bias": [1.0]})
    x, y = mg.tensor([[1.0], [2.0]], name="x"), mg.tensor([[4.0], [3.0]], name="y")
    return nn.MSELoss()(model(x), y), model


# The errors are -1 and 2, so the loss is 2.5 and its derivatives are the errors themselves.
NEURON = [
    "x (2, 1) input value 1, 2",
    "weight (1, 1) parameter value 2 grad 3",
    "bias (1,) parameter value 1 grad 1",
    "linear (2, 1) from #1, #2, #3 value 3, 5 grad -1, 2",
    "y (2, 1) input value 4, 3",
    "mse_loss scalar from #4, #5 value 2.5 grad 1",
]


def test_the_neuron_is_whole_before_and_after_backward():
    loss, model = neuron()
    assert entries(mg.draw(loss, model)) == NEURON
    assert model.weight.grad is None
    loss.backward()
    mg.optim.SGD(model.parameters(), lr=0.1).step()
    assert entries(mg.draw(loss, model)) == NEURON
    assert model.weight.grad.item() == 3


@pytest.mark.parametrize("retain", [False, True])
def test_a_later_pass_does_not_show_in_an_earlier_loss(retain):
    loss, model = neuron()
    loss.backward(retain_graph=retain)
    (100 * model.weight * model.bias).sum().backward()
    assert entries(mg.draw(loss, model)) == NEURON


def test_nor_does_one_through_the_same_result():
    w = weight(1.0, "w")
    shared = w.clone()
    first = shared * 2
    first.backward()
    (shared * 100).backward()
    assert entry(mg.draw(first), "w").endswith("grad 2")
    assert entry(mg.draw(first), "clone").endswith("value 1 grad 2")


def test_after_autograd_grad():
    loss, model = neuron()
    mg.autograd.grad(loss, list(model.parameters()))
    assert entries(mg.draw(loss, model)) == NEURON


def test_old_gradients_and_no_grad_do_not_matter():
    loss, model = neuron()
    model.weight.grad = [[7.0]]
    with mg.no_grad():
        assert entries(mg.draw(loss, model)) == NEURON
    assert model.weight.grad.item() == 7


def test_large_tensors_after_backward():
    x, w = mg.tensor(np.arange(100.0), name="x"), weight(np.full(100, 2.0), "w")
    loss = (x * w).sum()
    assert entry(mg.draw(loss), "mul").endswith("value 0 to 198, std 57.7 grad all 1")
    loss.backward(retain_graph=True)
    assert "retain_graph" not in str(mg.draw(loss))
    w.grad = None
    loss.backward()
    picture = mg.draw(loss)
    assert entry(picture, "x").endswith("value 0 to 99, std 28.9")
    assert entry(picture, "w").endswith("value all 2 grad 0 to 99")
    assert entry(picture, "mul").endswith("value 0 to 198, std 57.7 grad all 1")  # worked out again
    del picture  # it holds the old array
    x += 1
    picture = mg.draw(loss)
    assert "value not kept" in entry(picture, "mul")
    assert "retain_graph=True" in str(picture)


def test_a_gradient_that_was_not_kept_is_not_drawn_as_zero():
    loss = (weight(np.ones(100)) * mg.rand(100)).view(10, 10).clone().sum()
    loss.backward()
    picture = mg.draw(loss)
    assert "not kept" in str(picture) and 'tooltip="grad 0"' not in picture.source


def test_a_large_leaf_that_has_changed_says_so_and_is_not_blamed():
    w = weight(np.ones(100), "w")
    loss = (w * 2).sum()
    loss.backward()
    assert entry(mg.draw(loss), "w").endswith("value all 1 grad all 2")
    (w * mg.nan).sum().backward()
    w.data = mg.full((100,), mg.nan)
    picture = mg.draw(loss)
    assert entry(picture, "w").endswith("value now NaN in 100 of 100 grad now all 2")
    assert not marked(picture)


def test_gradients_of_another_output_are_not_passed_off_as_its_own():
    w = weight(1.0, "w")
    a, b = w * 2, w * 5
    (a + 3 * b).backward()
    assert entry(mg.draw(a), "w").endswith("grad 17")
    assert "last backward pass" in str(mg.draw(a))
    assert not any("grad" in text for text in entries(mg.draw((a + b) / 2)))


def test_a_large_batch_shows_while_it_is_held():
    batch = mg.arange(100.0) / 99
    loss = (batch * weight(1.0)).sum()
    loss.backward()
    assert entry(mg.draw(loss), "input").endswith("value 0 to 1, std 0.292")
    del batch
    assert entry(mg.draw(loss), "input").endswith("value not kept")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (3.14159265, "3.142"),
        (1.23456e-12, "1.235e-12"),
        (0.00025, "2.5e-4"),
        (-1e-300, "-1e-300"),
        (1234567.0, "1.235e6"),
        (1e100, "1e100"),
        (100.0, "100"),
        (-0.0, "0"),
        ([[1.0, 2.0], [3.0, 4.0]], "1, 2; 3, 4"),
        ([1.0, 2, 3, 4, 5], "1, 2, 3, 4, 5"),
        ([], "empty"),
        ([1.0] * 9 + [3.0, -np.inf], "1 to 3, std 0.6; -inf in 1 of 11"),
        ([True, False], "True, False"),
        (123456, "123456"),
    ],
)
def test_numbers(value, text):
    assert entry(mg.draw(mg.tensor(value)), "").endswith(f"value {text}")


def test_outputs_without_gradients():
    w = weight([1.0, 2.0], "w")
    w.grad = [5.0, 5.0]
    assert entries(mg.draw(2 - w)) == [
        "w (2,) parameter value 1, 2",
        "sub 2 - w (2,) from #1 value 1, 0",
    ]
    assert "one number" in str(mg.draw(2 - w))
    assert "No graph" in str(mg.draw(mg.ones(2) * 2))
    assert entries(mg.draw(weight(3.0, "w"))) == ["w scalar parameter value 3 grad 1"]
    assert entry(mg.draw(weight(np.zeros((0, 3))).sum()), "sum").endswith("value 0 grad 1")


def test_each_arrow_has_its_own_gradient():
    w = weight(1.0)
    picture = mg.draw(w * 1e-9 + (w + mg.zeros(3)).sum() + w * 1e9)
    arrows = re.findall(r"n1 -> .*", picture.source)
    assert [re.search('tooltip="grad (.*?)"', arrow)[1] for arrow in arrows] == ["1e-9", "3", "1e9"]
    assert ["dotted" in arrow for arrow in arrows] == [True, False, False]
    widths = [float(re.search(r"penwidth=([\d.]+)", arrow)[1]) for arrow in arrows]
    assert widths[2] > 2 * widths[1]


def test_modules_nest_and_depth_closes_them():
    inner = nn.Sequential({"fc": nn.Linear(2, 3), "act": nn.Tanh()})
    model = nn.Sequential({"body": inner, "head": nn.Linear(3, 1)})
    loss = model(mg.randn(4, 2)).sum()
    frames = re.findall(r"^ *\[.*", str(mg.draw(loss, model)), re.MULTILINE)
    assert frames == [
        "[Sequential]",
        "  [body: Sequential]",
        "    [fc: Linear]",
        "    [act: Tanh]",
        "  [head: Linear]",
    ]
    assert entry(mg.draw(loss, model), "body.fc.weight (3, 2)")

    def titles(depth):
        return [text.split()[0] for text in entries(mg.draw(loss, model, depth=depth))]

    assert titles(0) == ["input", "Sequential", "sum"]
    assert titles(1) == ["input", "body:", "head:", "sum"]
    assert titles(2)[:3] == ["input", "fc:", "act:"]


@pytest.mark.parametrize("freed", [False, True])
@pytest.mark.parametrize(
    ("function", "op", "mark"),
    [
        (lambda w: (w - 1).log().exp(), "log", "made NaN in the forward pass"),
        (lambda w: w.log() * 2, "log", "made an infinity in the forward pass"),
        (lambda w: (w * w).sqrt(), "sqrt", "made an infinity in the backward pass"),
        (lambda w: w.sqrt() + w.sin(), "sqrt", "made an infinity in the backward pass"),
        (lambda w: w * mg.nan, "mul", "made NaN in the forward pass"),
        (lambda w: w * mg.tensor([1, mg.nan], name="x"), "x", "already holds NaN"),
        (lambda w: w * mg.tensor([1, mg.inf], name="x"), "x", "already holds an infinity"),
        (lambda w: w * mg.tensor([1, -mg.inf], name="x"), "x", "already holds an infinity"),
        (lambda w: (w * 250).masked_fill(w < 1, -mg.inf).exp(), "exp", "infinity in the forward"),
    ],
)
def test_only_the_first_bad_number_is_marked(function, op, mark, freed):
    loss = function(weight([0.0, 4.0])).sum()
    if freed:
        loss.backward()
    (text,) = marked(mg.draw(loss))
    assert text.startswith(op) and mark in text


def test_a_mask_of_minus_infinity_is_no_fault():
    w = weight([1.0, 2.0])
    assert not marked(mg.draw((w + mg.tensor([0, -mg.inf])).softmax(0)[0]))
    assert not marked(mg.draw(w.masked_fill(w > 1, -mg.inf).softmax(0)[0]))


def test_no_op_is_accused_on_numbers_that_are_gone():
    loss = weight(-np.ones(100)).log().sum()
    loss.backward()
    assert not any("made" in text for text in marked(mg.draw(loss)))


class Cube(mg.autograd.Function):
    """Its rule is right for positive numbers only."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    def backward(ctx, g):
        (x,) = ctx.saved_tensors
        return g * 3 * x * x.abs()


def test_the_culprit_of_a_report_is_marked():
    def f(x):
        return Cube.apply(x) + 2 * Cube.apply(-x)

    w = weight(2.0)
    report = mg.gradcheck(f, (w,), raise_exception=False)
    (text,) = marked(mg.draw(f(w), report=report))
    assert text.startswith("Cube") and "wrong gradient" in text and "value -8" in text
    assert not marked(mg.draw(f(w)))
    report = mg.gradcheck(lambda x: x * x.detach(), (w,), raise_exception=False)
    assert "detach" in str(mg.draw(w * w.detach(), report=report))


def test_a_rule_that_raises_still_gives_a_picture():
    class Broken(Cube):
        @staticmethod
        def backward(ctx, g):
            raise KeyError("oops")

    picture = mg.draw(Broken.apply(weight(2.0)) * 5)
    assert "backward raised KeyError: 'oops'" in str(picture)
    assert entry(picture, "mul").endswith("value 40 grad 1")


def test_a_chain_folds_and_shows_its_first_gradient():
    y = weight(1.0, "x")
    for _ in range(40):
        y = y * 0.5
    picture = mg.draw(y)
    assert "[× 40 steps, showing step 40]" in str(picture)
    assert entries(picture) == [
        "x scalar parameter value 1 grad 9.095e-13",  # 2 ** -40
        "mul v40 = v39 * 0.5 scalar from #1, #2 of the step before value 9.095e-13 grad 1",
    ]
    assert "grad 1.8e-12 at step 1, 1 at step 40" in str(picture)
    assert nodes(mg.draw(y, fold=False)) == 41


class Gated(nn.Module):
    def __init__(self):
        self.ih, self.hh = nn.Linear(3, 6), nn.Linear(3, 6)

    def forward(self, x, h):
        z, n = (self.ih(x) if h is None else self.ih(x) + self.hh(h)).chunk(2)
        return z.sigmoid() * n.tanh()


@pytest.mark.parametrize(
    ("ending", "steps"), [("last", 3000), ("stack", 300), ("sum", 300), ("running", 300)]
)
def test_recurrent_nets_fold(ending, steps):
    cell, h, states, total = Gated(), None, [], None
    for x in mg.randn(steps, 3):
        states.append(h := cell(x, h))
        if ending == "running":
            total = h.sum() if total is None else total + h.sum()
    if ending != "running":
        total = h if ending == "last" else mg.stack(states) if ending == "stack" else sum(states)
    picture = mg.draw(total.sum(), cell)
    assert nodes(picture) <= 17  # 8 ops, 4 parameters, an input and the ending
    assert set(re.findall(r"× (\S+) steps", str(picture))) == {f"{steps:,}"}


def test_a_long_net_of_large_steps_closes_its_modules_to_fit():
    layers, h = nn.ModuleList([nn.Linear(2, 2) for _ in range(20)]), mg.zeros(2)
    rng = random.Random(0)
    acts = [rng.choice([mg.sin, mg.cos, mg.tanh]) for _ in layers]
    for _ in range(30):
        for layer, act in zip(layers, acts):
            h = act(layer(h))
    picture = mg.draw(h.sum(), layers)
    assert nodes(picture) <= 60 and "closed at depth=0" in str(picture)


def test_loops_with_other_weights_stay_apart():
    model, h = nn.ModuleList([Gated(), Gated()]), mg.zeros(3)
    for cell, steps in zip(model, (20, 30)):
        for x in mg.randn(steps, 3):
            h = cell(x, h)
    assert re.findall(r"× (\d+)", str(mg.draw(h.sum(), model))) == ["20", "30"]


def test_nested_loops_and_growing_shapes_fold():
    y = weight([1.0])
    for _ in range(9):
        for _ in range(150):
            y = y.sin()
        y = y * 2
    assert re.findall(r"× (\d+)", str(mg.draw(y))) == ["9", "150"]
    y = weight([1.0])
    for _ in range(50):
        y = mg.cat([y, y[-1:].sin()])
    assert nodes(mg.draw(y.sum())) == 5


def test_a_deep_stack_of_layers_folds():
    model = nn.Sequential(*[m for _ in range(30) for m in (nn.Linear(2, 2), nn.Tanh())])
    picture = mg.draw(model(mg.ones(2)).sum(), model)
    assert nodes(picture) == 6
    step = int(re.search(r"× 30 layers, showing layer (\d+)", str(picture))[1])
    assert "each layer has its own" in entry(picture, f"{2 * (step - 1)}.weight")


def test_a_layer_of_another_shape_is_not_folded_in():
    sizes = [5] + [2] * 20
    model = nn.Sequential(*[m for n in sizes for m in (nn.Linear(n, 2), nn.Tanh())])
    picture = mg.draw(model(mg.ones(5)).sum(), model)
    assert entry(picture, "0.weight (2, 5)") and "× 20 layers" in str(picture)


def test_steps_may_pick_their_own_weights():
    rng, table, h = random.Random(0), [weight(1.0) for _ in range(9)], weight(0.0)
    for _ in range(200):
        h = (h.sin() + rng.choice(table)).tanh()
    assert "× 200 steps" in str(mg.draw(h))


def test_a_nan_inside_a_loop_is_shown_with_its_step():
    y = weight(1.0)
    for step in range(1, 101):
        y = (y.sin() + (-3 if step == 42 else 3)).log()
    picture = mg.draw(y)
    (text,) = marked(picture)
    assert text.startswith("log") and "in step 42" in text
    assert "× 100 steps, showing step 42" in str(picture)
    assert entry(picture, "add sin + (-3)")


def test_a_closed_module_does_not_hide_a_nan():
    class Log(nn.Module):
        def forward(self, x):
            return (x - 9).log().exp()

    model = nn.Sequential(nn.Linear(1, 1), Log(), nn.Tanh())
    (text,) = marked(mg.draw(model(mg.ones(1)), model, depth=0))
    assert text.startswith("log")


def test_wide_fan_in():
    picture = mg.draw(mg.stack([weight(1.0) for _ in range(2000)]).sum())
    assert nodes(picture) == 3 and "and 1,999 more like it" in str(picture)
    assert nodes(mg.draw(mg.stack([weight(1.0, name) for name in "abcdefghijkl"]))) == 13


@pytest.mark.parametrize(("ops", "budget"), [(10_000, 120), (500, 10), (500, 400)])
def test_an_irregular_graph_is_summarised_around_its_nan(ops, budget):
    rng, made = random.Random(0), [weight(1.0)]
    for k in range(ops):
        a, b = made[-1], rng.choice(made)
        choices = [a.sin, a.cos, a.atan, a.tanh, lambda a=a, b=b: mg.maximum(a, b)]
        made.append(a / 0 if k == ops // 2 else rng.choice(choices)())
    picture = mg.draw(made[-1], max_nodes=budget, fold=False)
    assert nodes(picture) <= budget
    assert marked(picture)[0].startswith("div")
    shown = sum(not re.match(r"parameter|\S+ more", text) for text in entries(picture))
    assert f"Left out: {ops - shown:,} ops" in str(picture)


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"output": 1.0}, TypeError),
        ({"model": [1]}, TypeError),
        ({"depth": -1}, ValueError),
        ({"max_nodes": 0}, ValueError),
        ({"rankdir": "up"}, ValueError),
    ],
)
def test_bad_arguments_are_named(arguments, error):
    with pytest.raises(error, match=r"tensor|model|depth|max_nodes|rankdir"):
        mg.draw(**{"output": weight(1.0)} | arguments)


def test_a_tall_picture_closes_its_modules_unless_room_is_given():
    model = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16), 2)
    loss = model(mg.randn(4, 2, 8)).sum()
    assert "Modules are closed" in str(mg.draw(loss, model))
    assert "Modules are closed" not in str(mg.draw(loss, model, max_nodes=200))


def test_the_gates_of_a_cell_are_not_folded_as_layers():
    gates = [[weight(np.eye(2)), weight(np.eye(2)), weight(np.ones(2))] for _ in range(3)]
    h = mg.zeros(2)
    for x in mg.randn(9, 2):
        i, f, o = [(x @ a + h @ b + bias).sigmoid() for a, b, bias in gates]
        h = o * (f * h + i)
    assert re.findall(r"× (\d+ \w+)", str(mg.draw(h.sum()))) == ["9 steps"]
