"""The HTML page in Chromium and in Firefox. Numbers are read off it and compared with tensors."""

import itertools
import math
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from viz.browsing import DESKTOP, PHONE, Keys, Page, chromium, firefox

LIMIT = 8_000_000


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    with request.param() as driver:
        yield Page(driver)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a picture, or HTML. The page must stay within the limit and raise no error."""

    def show(picture, size=DESKTOP):
        file = tmp_path / "graph.html"
        if isinstance(picture, str):
            file.write_text(f'<meta charset="utf-8">{picture}', encoding="utf-8")
        else:
            picture.save(file)
        assert file.stat().st_size < LIMIT
        browser.open(file, size)
        for frame in browser.all("iframe"):
            browser.driver.switch_to.frame(frame)
        browser.wait_for(".box b")
        return browser

    browser.errors.clear()
    yield show
    assert not browser.errors


def overlap(a, b):
    return a[0] < b[2] - 1 and b[0] < a[2] - 1 and a[1] < b[3] - 1 and b[1] < a[3] - 1


def overlaps(page, selector=".box"):
    pairs = itertools.combinations(page.rectangles(page.all(selector)), 2)
    return [pair for pair in pairs if overlap(*pair)]


def numbers(text):
    return [float(x) for x in re.findall(r"-?\d[\d.]*(?:e-?\d+)?", text)]


def extent(tensor):
    return pytest.approx([tensor.min().item(), tensor.max().item()], rel=1e-3)


def shown_range(text, label):
    return numbers(re.search(rf"{label} (\S+ to [^\s,;]+)", text)[1])


class Block(nn.Module):
    def __init__(self, width):
        self.norm, self.qkv = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.mlp = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        batch, length, _ = x.shape
        q, k, v = self.qkv(self.norm(x)).view(batch, length, 3, 4, -1).permute(2, 0, 3, 1, 4)
        future = mg.ones(length, length).tril() == 0
        self.attention = (q @ k.transpose(-2, -1)).masked_fill(future, -math.inf).softmax(-1)
        x = x + (self.attention @ v).transpose(1, 2).reshape(x.shape)
        self.output = x + self.mlp(x)
        return self.output


class GPT(nn.Module):
    def __init__(self, layers, width, length):
        self.embed, self.place = nn.Embedding(65, width), nn.Embedding(length, width)
        self.blocks = nn.Sequential(*[Block(width) for _ in range(layers)])
        self.head = nn.Linear(width, 65)

    def forward(self, ids):
        return self.head(self.blocks(self.embed(ids) + self.place(mg.arange(ids.shape[1]))))


def gpt(layers=2, width=16, length=8, batch=2):
    model, ids = GPT(layers, width, length), mg.randint(0, 65, (batch, length))
    return F.cross_entropy(model(ids).flatten(0, 1), ids.flatten()), model


def formula():
    a = mg.tensor(2.0, requires_grad=True, name="a")
    return mg.draw((7 / a + a**3) * 1.5)


def gradient(loss, tensor):
    return mg.autograd.grad(loss, tensor, retain_graph=True)[0]


def move_slider(page, step):
    page.one("input[type=range]").send_keys(Keys.HOME + Keys.RIGHT * (step - 1))


def narration(page, start):
    """The status line at the step of the passes that starts with these words."""
    page.press_button("Show all")
    for _ in range(40):
        page.keys(Keys.RIGHT)
        if re.match(start, status := page.text("#status")):
            return status
    raise AssertionError(f"no step starts with {start}")


# ---- Every number is the one that its label says.


def test_each_head_of_each_layer_has_its_own_numbers(show):
    loss, model = gpt(layers=4, width=32, length=16)
    page = show(mg.draw(loss, model))
    page.find("softmax")
    for layer, example, head in (0, 0, 3), (1, 1, 1), (2, 1, 3), (3, 0, 2):
        for field, index in zip(page.all("#details input"), (example, head)):
            page.fill(field, str(index))
        attention, index = model.blocks[layer].attention, (example, head, 11, 4)
        assert page.cell("value", (16, 16), 11, 4) == (index, attention[index].item())
        expected = pytest.approx(gradient(loss, attention)[index].item())
        assert page.cell("gradient", (16, 16), 11, 4) == (index, expected)
        page.one("#search").send_keys(Keys.ENTER)
        assert page.readout("value")[0][:2] == (example, head)  # The next layer opens there too.


def test_a_slice_that_was_not_kept_has_no_numbers(show):
    w = mg.randn(300, 64, 64, requires_grad=True, name="w")
    page = show(mg.draw(w.sin().sum()))
    page.click(page.box("w"))
    for index in "299", "300", "-1", "0.5":
        page.fill(page.one("#details input"), index)
        assert f"No numbers for [{index}]" in page.text("#details") and not page.all(".grid")
    page.fill(page.one("#details input"), "2")
    assert page.cell("value", (64, 64), 5, 9) == ((2, 5, 9), w[2, 5, 9].item())
    assert "This page keeps only [0:" in page.text("#details")


def test_histograms(show):
    values = np.random.default_rng(0).normal(size=(2, 3, 5))
    page = show(mg.draw((mg.tensor(values, requires_grad=True, name="w") ** 2).sum()))
    page.click(page.box("w"))
    page.press_button("Histogram")
    counts = np.histogram(values, 24)[0]
    page.click(page.all("#details .bars div")[counts.argmax()])
    assert page.text("#tip").startswith(f"{counts.max()} from")


def test_a_recurrent_cell_at_each_step(show):
    cell, states = nn.RNNCell(3, 8), [mg.zeros(4, 8)]
    for x in mg.randn(100, 4, 3):
        states.append(cell(x, states[-1]))
    loss = states[-1].sum()
    page = show(mg.draw(loss, cell))
    move_slider(page, 1)
    assert shown_range(page.text(page.box("tanh")), "grad") == extent(gradient(loss, states[1]))
    tips = page.arrow_tips()
    assert "This arrow is not used at this step." in tips
    assert [x for x in tips if x.startswith("tanh")] == ["tanh of step 100 gets grad 1"]
    assert "tanh" not in narration(page, r"Backward \d+ of \d+: linear")
    for step in 2, 57:
        move_slider(page, step)
        assert shown_range(page.text(page.box("tanh")), "value") == extent(states[step])
        (tip,) = [x for x in page.arrow_tips() if x.startswith(f"tanh of step {step - 1} gets")]
        assert shown_range(tip, "grad") == extent(gradient(loss, states[step - 1]))
        assert tip in narration(page, r"Backward \d+ of \d+: linear")


def test_a_loop_of_scalars_credits_the_right_tensor(show):
    y = mg.tensor(1.0, requires_grad=True, name="start")
    for step in range(1, 21):
        y = y * mg.tensor(2.0, name=f"x{step}")
        y.name = f"y{step}"
    page = show(mg.draw(y + 1))
    move_slider(page, 5)
    assert "showing step 5" in page.text("#world") and "x5" in page.titles()
    assert page.text(page.box("y5 = y4 * x5")).endswith("value 32 grad 3.277e4")
    assert narration(page, "Backward 1").endswith("y20 of step 20 gets 1 × 1 = 1")
    assert narration(page, "Backward 2").endswith("y4 of step 4 gets 2 × 3.277e4 = 6.554e4")
    move_slider(page, 1)
    assert narration(page, "Backward 2").endswith("start gets 2 × 5.243e5 = 1.049e6")


def test_an_op_that_the_first_step_lacks_has_no_numbers_there(show):
    layer, h = nn.Linear(4, 4), None
    for x in mg.randn(20, 4):
        h = (layer(x) if h is None else layer(x) + h).tanh().sin()
    page = show(mg.draw(h.sum(), layer))
    move_slider(page, 1)
    assert page.text(page.box("add")) == "add no numbers at this step"


def test_a_closed_module_shows_its_output(show):
    model = nn.ModuleDict({"fc": nn.Linear(3, 4), "attention": nn.MultiheadAttention(4, 2)})
    x = model.fc(mg.randn(4, 4, 3))
    out, weights = model.attention(x, x, x)
    loss = out.square().sum() + weights.square().sum()
    page = show(mg.draw(loss, model, depth=0))
    text = page.text(page.box("⊞ attention: MultiheadAttention"))
    assert shown_range(text, "value") == extent(out) and "1 of 2 outputs" in text
    assert shown_range(text, "grad") == extent(2 * out) and "80 parameters" in text
    assert "16 parameters" in page.text(page.box("⊞ fc: Linear"))


def test_a_closed_block_follows_the_slider(show):
    loss, model = gpt(layers=4)
    page = show(mg.draw(loss, model, depth=2))
    assert "× 4 layers" in page.text("#world") and "next" not in page.text("#world")
    for layer, block in enumerate(model.blocks):
        move_slider(page, layer + 1)
        text = page.text(page.box(f"⊞ {layer}: Block"))
        assert shown_range(text, "value") == extent(block.output)
        assert shown_range(text, "grad") == extent(gradient(loss, block.output))
        assert f"{sum(x.numel() for x in block.parameters()):,} parameters" in text


@pytest.mark.parametrize("names", [("אב", "גד"), ("وزن", "حد")])
def test_right_to_left_names_move_nothing(show, names):
    a, b = (mg.tensor(x, requires_grad=True, name=name) for x, name in zip((-2.0, 3.0), names))
    page = show(mg.draw(a - b))
    script = """
        const [element, parts] = arguments, text = element.firstChild, range = new Range();
        return parts.map((part) => text.data.indexOf(part)).map((i) => {
          range.setStart(text, i), range.setEnd(text, i + 1);
          return range.getBoundingClientRect().left;
        })"""
    for element, parts in [
        (page.one(".box.result b"), ["=", names[0], "-", names[1]]),
        (page.all(".label div")[2], ["/", names[1], "=", "-"]),
    ]:
        lefts = page.driver.execute_script(script, element, parts)
        assert lefts == sorted(lefts)
    page.find(names[0])
    assert "found. This is match 1" in page.text("#status")


# ---- The page keeps what matters.


def test_a_marked_op_and_its_input_open_at_the_first_nan(show):
    x = mg.ones(300, 64, 64, name="x")
    x[211, 40, 7:] = -3
    page = show(mg.draw(x.requires_grad_().log().sum()))
    page.press_button("log made NaN in the forward pass")
    index, value = page.readout("value")
    assert index == (211, 40, 7) and math.isnan(value)
    assert "first at [211, 40, 7]" in page.text(page.box("log"))
    page.click(page.box("x"))
    assert page.readout("value") == ((211, 40, 7), -3)


def test_a_strip_has_every_unit(show):
    model = nn.Sequential(nn.Linear(8, 256), nn.ReLU())
    model[0].bias.data[128:] = -100
    out = model(mg.randn(64, 8))
    page = show(mg.draw(out.sum(), model))
    page.press_button("1: ReLU, 128 of 256 units dead")
    assert page.text(".units output") == "unit 128: 0, dead"
    assert page.readout("value") == ((0, 128), 0)
    page.one(".units .grid").send_keys(Keys.LEFT)
    assert numbers(page.text(".units output")) == pytest.approx(
        [127, (out[:, 127] > 0).sum().item() / 64], 1e-3
    )
    script = "return [...arguments[0].getContext('2d').getImageData(0, 0, 256, 1).data]"
    pixels = np.reshape(
        page.driver.execute_script(script, page.one(".box.marked .strip")), (256, 4)
    )
    assert (pixels[:, 0] > pixels[:, 2]).tolist() == [False] * 128 + [True] * 128  # Red is dead.


def test_a_weight_of_a_tiny_gpt_is_whole(show):
    loss, model = gpt(layers=4, width=32, length=32, batch=16)
    page = show(mg.draw(loss, model))
    page.find("2.qkv.weight")
    assert page.cell("value", (96, 32), 95, 31) == (
        (95, 31),
        model.blocks[2].qkv.weight[95, 31].item(),
    )
    assert "keeps only" not in page.text("#details")


def test_a_long_loop_keeps_some_steps_and_the_one_that_failed(show):
    y = mg.ones(40, requires_grad=True)
    for step in range(1, 3001):
        y = (y.sin() + (-3 if step == 1234 else 3)).log()
    page = show(mg.draw(y.sum()))
    assert "showing step 1,234" in page.text("#world")
    page.one("input[type=range]").send_keys(Keys.END)
    assert "showing step 3,000" in page.text("#world")


def test_marks_show_through_closed_modules_and_other_layers(show):
    layers = [x for _ in range(8) for x in (nn.Linear(16, 16), nn.ReLU())]
    model = nn.Sequential({"body": nn.Sequential(*layers)})
    layers[6].bias.data -= 50
    page = show(mg.draw(model(mg.randn(32, 16)).sum(), model, depth=1))
    mark = "body.7: ReLU, 16 of 16 units dead"
    assert mark in page.text(page.box("⊞ body: Sequential"))
    page.press_button(mark)
    assert mark in page.text(page.box("relu")) and "try a lower" in page.text("#details")
    move_slider(page, 1)
    assert "dead" not in page.text(page.box("relu")) and "⊟ 1: ReLU" in page.texts("button")
    page.press_button(mark)
    assert "showing layer 4" in page.text("#world")


# ---- Anyone can use it.


def test_the_mouse_pans_and_zooms(show):
    page = show(formula())
    (start,), (x, y) = page.rectangles([page.box("a")]), page.point_in(page.box("a"))
    page.gesture("mouse", [(x, y), (x + 20, y + 10), (x + 100, y + 50)])
    assert page.point_in(page.box("a")) == (x + 100, y + 50)
    assert not page.all("#details")  # A drag is no click.
    page.press_button("+")
    assert np.ptp(page.rectangles([page.box("a")])[0][::2]) > 1.2 * np.ptp(start[::2])
    page.press_button("Fit")
    assert page.rectangles([page.box("a")])[0] == pytest.approx(start, abs=0.1)


def test_stepping_through_both_passes(show):
    page = show(formula())
    page.press_button("Step ▶")
    assert "value 3.5" in page.text(page.box("v1 = 7 / a"))
    assert "value" not in page.text(page.box("v2 = a ** 3"))
    page.keys(Keys.RIGHT * 3)
    assert "value 17.25" in page.text(page.box("v4 = v3 * 1.5")) and "grad" not in page.text(
        "#world"
    )
    page.keys(Keys.RIGHT * 3)
    assert page.text(page.box("a")).endswith("grad 18 + …")
    assert "a gets 12 × 1.5 = 18" in page.text("#status") and "-2.625" not in page.text("#world")
    page.keys(Keys.RIGHT)
    assert page.text(page.box("a")).endswith("grad -2.625 + 18 = 15.38")
    page.keys(Keys.LEFT)
    page.press_button("◀ Back")
    assert "grad" not in page.text(page.box("a"))
    page.keys(Keys.ESCAPE)
    assert page.text(page.box("a")).endswith("15.38")


def test_the_keyboard_alone(show):
    model = nn.Sequential({"fc": nn.Linear(3, 4)})
    page = show(mg.draw(model(mg.randn(5, 3)).sum(), model, depth=1))

    def tab_to(start):
        for _ in range(20):
            page.keys(Keys.TAB)
            if page.text(page.focused()).startswith(start):
                return
        raise AssertionError(f"Tab does not reach {start}")

    tab_to("⊞ fc")
    page.keys(Keys.ENTER)
    assert page.text(page.focused()) == "⊟ fc: Linear"
    page.keys(Keys.SPACE)
    assert page.focused() == page.box("⊞ fc: Linear")
    page.keys(Keys.SPACE)
    tab_to("fc.weight")
    page.keys(Keys.ENTER, Keys.DOWN, Keys.DOWN, Keys.RIGHT)
    assert page.readout("value") == ((2, 1), model.fc.weight[2, 1].item())
    page.keys(Keys.ESCAPE)
    weight = page.box("fc.weight")
    assert not page.all("#details") and page.focused() == weight
    (x, y), (before,) = page.point_in(weight), page.rectangles([weight])
    page.keys(Keys.LEFT, Keys.UP, shift=True)
    assert page.point_in(weight) == (x + 80, y + 80)
    for key, factor in ("+", 1.3), ("-", 1):
        page.keys(key)
        width = np.ptp(page.rectangles([weight])[0][::2])
        assert width == pytest.approx(factor * np.ptp(before[::2]), 0.01)


def test_fingers_on_a_phone(show):
    w = mg.randn(3, 5, requires_grad=True, name="w")
    page = show(mg.draw(w.exp().sum()), PHONE)
    (view,), (before,) = page.rectangles([page.one("#view")]), page.rectangles([page.box("w")])
    page.gesture("touch", [(95, 400), (125, 400), (145, 400)], [(295, 400), (265, 400), (245, 400)])
    assert np.ptp(page.rectangles([page.box("w")])[0][::2]) == pytest.approx(
        np.ptp(before[::2]) / 2, 0.05
    )
    page.gesture("touch", [(95, 400), (125, 400), (155, 400), (185, 400)])  # A flick, then a tap.
    page.click(page.box("w"), "touch")
    page.wait_for("#details")
    after, panel, box = page.rectangles([page.one("#view"), page.one("#details"), page.box("w")])
    assert after == view and view[2] == PHONE[0] and not overlap(panel, box)
    assert page.cell("value", (3, 5), 2, 3, "touch") == ((2, 3), w[2, 3].item())


def test_search_goes_through_every_layer_of_a_stack(show):
    page = show(mg.draw(*gpt(layers=4)))
    page.fill(page.one("#search"), "QKV.weight")
    assert page.text("#status").startswith("4 found")
    for layer in 0, 1, 2, 3, 0:
        page.keys(Keys.ENTER)
        view, box = page.rectangles([page.one("#view"), page.box(f"blocks.{layer}.qkv.weight")])
        assert overlap(view, box) and page.text("#details").startswith(f"blocks.{layer}.qkv.weight")
    page.keys(Keys.ENTER, shift=True)
    assert page.text("#details").startswith("blocks.3.qkv.weight")
    page.fill(page.one("#search"), "no such name")
    assert page.text("#status") == "0 found."


@pytest.mark.parametrize("rankdir", ["TB", "LR"])
def test_modules_open_and_close_each_by_itself(show, rankdir):
    page = show(mg.draw(*gpt(), depth=2, rankdir=rankdir))
    closed = page.titles()
    for opened, title in enumerate(["⊞ 0: Block", "⊞ 1: Block"], 1):
        page.press_button("Fit")
        page.click(page.box(title))
        assert page.titles().count("softmax") == opened and not overlaps(page)
    for title in "⊟ 1: Block", "⊟ 0: Block":
        page.all("button")[page.texts("button").index(title)].send_keys(Keys.ENTER)
    assert page.titles() == closed and not overlaps(page)
    page.press_button("Open all")
    assert "blocks.1.mlp.2.weight" in page.titles() and not overlaps(page)
    page.press_button("Close all")
    assert "⊞ blocks: Sequential" in page.titles()


@pytest.mark.parametrize(("layers", "depth"), [(2, None), (4, None), (4, 2), (4, 3)])
def test_no_label_lies_under_an_arrow_or_a_box(show, layers, depth):
    page = show(mg.draw(*gpt(layers), depth=depth))
    assert not overlaps(page, ".box, .title, .label")
    labels = page.rectangles(page.all(".title > *, .label small"))
    points = [point for line in page.arrow_points() for point in line]
    assert not [label for label in labels if any(overlap(label, 2 * point) for point in points)]


@pytest.mark.parametrize("notebook", [False, True])
def test_names_stay_text(show, notebook):
    names = ["</script><script>fail()</script>", "<!--<script>", "<img src=x>", "'\"&amp;"]
    names += ["{data}", "权重"]
    model = nn.Sequential({names[0]: nn.Tanh()})
    picture = mg.draw(model(sum(mg.tensor(1.0, requires_grad=True, name=x) for x in names)), model)
    page = show(picture._repr_html_() if notebook else picture)
    assert set(names) <= set(page.titles()) and f"{names[0]}: Tanh" in page.text("#world")
    page.box(names[2]).send_keys(Keys.ENTER)
    assert page.text("#details").startswith(names[2])


def test_a_notebook_fits_the_picture_to_its_cell(show):
    cell = mg.draw(*gpt(), depth=3)._repr_html_()
    page = show(f'<div style="width: 500px">{cell}</div>')
    edges = np.array(page.rectangles(page.all(".box")))
    page.driver.switch_to.default_content()
    ((left, top, right, bottom),) = page.rectangles(page.all("iframe"))
    assert right - left == 500 and edges.min() >= 0 and not page.text("body")
    assert edges[:, 2].max() <= 500 and edges[:, 3].max() <= bottom - top


def test_a_notebook_that_is_not_trusted_shows_the_text(browser, tmp_path):
    # Jupyter removes the style and the frame from such a notebook's output.
    html = re.sub(
        r"(?s)<(style|iframe).*</\1>",
        "",
        re.sub("(?s)<iframe.*</iframe>", "", formula()._repr_html_()),
    )
    (file := tmp_path / "cell.html").write_text(f'<meta charset="utf-8">{html}', encoding="utf-8")
    browser.open(file, DESKTOP)
    assert "trust the notebook" in browser.text("body") and "v1 = 7 / a" in browser.text("body")


@pytest.mark.parametrize(
    "make",
    [
        lambda: mg.tensor(3),
        lambda: mg.zeros(0, 3, requires_grad=True).sum(),
        lambda: mg.tensor([mg.nan, mg.inf, 1e308, -1e308] * 4, requires_grad=True) * 1,
        lambda: mg.full((20,), 5e-324, requires_grad=True).sum(),
        lambda: nn.LSTM(2, 3)(mg.randn(4, 2, 2))[0].sum(),
    ],
)
def test_odd_tensors_can_be_opened(show, make):
    page = show(mg.draw(make()))
    for box, title in zip(page.all(".box"), page.titles()):
        box.send_keys(Keys.ENTER)
        assert page.text("#details").startswith(title)
    page.keys(Keys.ESCAPE, Keys.RIGHT * 8)
