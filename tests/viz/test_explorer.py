"""The HTML page in headless Chromium, used with mouse and keys as a reader would."""

import itertools
import math
import re
import shutil

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)  # a busy machine is no fault


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        flags = ["--disable-gpu", "--disable-background-networking"]
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a picture offline. The page must raise no error and ask for no other file."""
    page = browser.new_page(viewport={"width": 1000, "height": 700}, offline=True)
    file, faults = tmp_path / "graph.html", []
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))

    def show(picture):
        if isinstance(picture, str):
            file.write_text(picture, encoding="utf-8")
        else:
            picture.save(file)
        page.goto(file.as_uri())
        page.frames[-1].locator(".box:visible b").first.wait_for()
        return page

    yield show
    page.close()
    assert not faults


def box(page, title):
    return page.locator(".box:visible").filter(has=page.get_by_text(title, exact=True))


def titles(page):
    return page.locator(".box:visible b").all_inner_texts()


def rectangles(page):
    script = "(all) => all.map((x) => x.getBoundingClientRect())"
    found = page.locator(".box:visible").evaluate_all(script)
    return [(x["left"], x["top"], x["right"], x["bottom"]) for x in found]


def overlaps(page):
    pairs = itertools.combinations(rectangles(page), 2)
    return [(a, b) for a, b in pairs if a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]]


def hover_cell(page, plot, shape, row, column):
    """What the page says when the mouse is on one cell of a heat map."""
    canvas = page.locator("canvas").nth(plot)
    size = canvas.bounding_box()
    x, y = (column + 0.5) * size["width"] / shape[1], (row + 0.5) * size["height"] / shape[0]
    canvas.hover(position={"x": x, "y": y})
    index, value = page.get_by_role("tooltip").inner_text().split(" = ")
    return index, float(value)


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
        return x + self.mlp(x)


def gpt(layers=2, width=16, length=8):
    blocks = nn.Sequential(*[Block(width) for _ in range(layers)])
    parts = {"embed": nn.Embedding(65, width), "blocks": blocks, "head": nn.Linear(width, 65)}
    model, ids = nn.Sequential(parts), mg.randint(0, 65, (4, length))
    return nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten()), model


def formula():
    a = mg.tensor(2.0, requires_grad=True, name="a")
    return mg.draw((7 / a + a**3) * 1.5)


def test_pan_and_zoom(show):
    page = show(formula())
    start = box(page, "a").bounding_box()
    page.mouse.move(start["x"] + 20, start["y"] + 20)
    page.mouse.down()
    page.mouse.move(start["x"] + 120, start["y"] + 70, steps=4)
    page.mouse.up()
    moved = box(page, "a").bounding_box()
    assert (moved["x"] - start["x"], moved["y"] - start["y"]) == pytest.approx((100, 50), abs=0.1)
    expect(page.locator("#details")).to_be_hidden()  # a drag is no click
    page.mouse.wheel(0, -200)
    page.wait_for_function("() => view.scale > 1.5")
    assert box(page, "a").bounding_box()["width"] > 1.3 * start["width"]
    page.get_by_role("button", name="Fit").click()
    assert box(page, "a").bounding_box() == pytest.approx(start)
    page.get_by_label("Zoom out").click()
    assert box(page, "a").bounding_box()["width"] < 0.9 * start["width"]


def test_stepping_through_both_passes(show):
    page = show(formula())

    def text(title):
        return " ".join(box(page, title).inner_text().split())

    page.get_by_role("button", name="Step").click()
    assert "value 3.5" in text("v1 = 7 / a") and "value" not in text("v2 = a ** 3")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert "value 17.25" in text("v4 = v3 * 1.5") and "grad" not in page.inner_text("#world")
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    assert text("a").endswith("grad 18 + …")
    expect(page.get_by_role("status")).to_contain_text("a gets 12 × 1.5 = 18")
    expect(page.get_by_text("-1.75 × 1.5 = -2.625")).to_be_hidden()
    page.keyboard.press("ArrowRight")
    assert text("a").endswith("grad -2.625 + 18 = 15.38")
    page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="Back").click()
    assert "grad" not in text("a")
    page.keyboard.press("Escape")
    assert text("a").endswith("15.38")


@pytest.mark.parametrize("rankdir", ["TB", "LR"])
def test_modules_open_and_close_each_by_itself(show, rankdir):
    page = show(mg.draw(*gpt(), depth=2, rankdir=rankdir))
    closed = titles(page)
    assert {"⊞ 0: Block", "⊞ 1: Block"} <= set(closed) and "softmax" not in closed
    for opened, title in enumerate(["⊞ 0: Block", "⊞ 1: Block"], 1):
        page.get_by_role("button", name="Fit").click()
        box(page, title).click()
        assert titles(page).count("softmax") == opened and not overlaps(page)
    for title in "⊟ 1: Block", "⊟ 0: Block":
        page.get_by_role("button", name="Fit").click()
        page.get_by_role("button", name=title).click()
    assert titles(page) == closed and not overlaps(page)
    page.get_by_role("button", name="Open all").click()
    assert "blocks.1.mlp.2.weight" in titles(page) and not overlaps(page)
    page.get_by_role("button", name="Close all").click()
    assert "⊞ blocks: Sequential" in titles(page)


def test_search_opens_the_way_to_a_tensor(show):
    page = show(mg.draw(*gpt()))
    page.get_by_label("Search by name").fill("QKV.weight")
    expect(page.get_by_role("status")).to_contain_text("2 found")
    for layer in 0, 1, 0:
        page.keyboard.press("Enter")
        expect(box(page, f"blocks.{layer}.qkv.weight")).to_be_in_viewport(ratio=0.99)
        expect(page.locator("#details")).to_contain_text(f"blocks.{layer}.qkv.weight")
    page.get_by_label("Search by name").fill("no such name")
    expect(page.get_by_role("status")).to_contain_text("0 found")


def test_heat_maps_and_histograms_have_exact_numbers(show):
    values = np.random.default_rng(0).normal(size=(2, 3, 5))
    page = show(mg.draw((mg.tensor(values, requires_grad=True, name="w") ** 2).sum()))
    box(page, "w").click()
    assert hover_cell(page, 0, (3, 5), 2, 1) == ("[0, 2, 1]", values[0, 2, 1])
    page.get_by_label("dim 0").fill("1")
    assert hover_cell(page, 1, (3, 5), 0, 4) == ("[1, 0, 4]", 2 * values[1, 0, 4])
    page.get_by_role("button", name="Histogram").click()
    counts = np.histogram(values, 24)[0]
    page.locator("#details .bars div").nth(int(counts.argmax())).hover()
    expect(page.get_by_role("tooltip")).to_contain_text(f"{counts.max()} from")


def test_picking_a_step_of_a_loop(show):
    y = mg.tensor(1.0, requires_grad=True)
    for step in range(20):
        y = y * mg.tensor(2.0, name=f"x{step}")
    page = show(mg.draw(y))
    page.get_by_role("slider").click()
    page.keyboard.press("Home")
    for _ in range(4):
        page.keyboard.press("ArrowRight")
    expect(page.get_by_text("showing step 5")).to_be_visible()
    expect(page.locator(".box.result")).to_contain_text(re.compile(r"\* x4.*value32grad3.277e4"))
    expect(box(page, "x4")).to_be_visible()


def test_marks_show_through_closed_modules_and_other_steps(show):
    layers = [x for _ in range(8) for x in (nn.Linear(16, 16), nn.ReLU())]
    model = nn.Sequential({"body": nn.Sequential(*layers)})
    layers[6].bias.data -= 50
    page = show(mg.draw(model(mg.randn(32, 16)).sum(), model, depth=1))
    mark = "body.7: ReLU, 16 of 16 units dead"
    expect(box(page, "⊞ body: Sequential")).to_contain_text(mark)
    page.get_by_role("button", name=mark).click()
    expect(box(page, "relu")).to_contain_text(mark)
    page.get_by_role("slider").press("Home")
    expect(box(page, "relu")).not_to_contain_text("dead")
    expect(page.get_by_role("button", name="⊟ 1: ReLU")).to_be_visible()
    page.get_by_role("button", name=mark).click()
    expect(page.get_by_text("showing step 4")).to_be_visible()


@pytest.mark.parametrize("notebook", [False, True])
def test_names_stay_text(show, notebook):
    names = ["</script><script>console.log(1)</script>", "<!--<script>", "<img src=x>", "'\"&amp;"]
    names += ["{data}", "权重"]
    model = nn.Sequential({names[0]: nn.Tanh()})
    picture = mg.draw(model(sum(mg.tensor(1.0, requires_grad=True, name=x) for x in names)), model)
    page = show('<meta charset="utf-8">' + picture._repr_html_() if notebook else picture).frames[
        -1
    ]
    assert set(names) <= set(titles(page))
    assert f"{names[0]}: Tanh" in page.inner_text("#world")
    box(page, names[2]).click()
    expect(page.locator("#details")).to_contain_text(names[2])


def test_a_notebook_fits_the_picture_to_its_cell(show):
    cell = mg.draw(*gpt(), depth=3)._repr_html_()
    page = show(f'<meta charset="utf-8"><div style="width: 500px">{cell}</div>')
    frame = page.locator("iframe").bounding_box()
    edges = np.array(rectangles(page.frames[-1]))
    assert frame["width"] == 500 and edges.min() >= 0
    assert edges[:, 2].max() <= 500 and edges[:, 3].max() <= frame["height"]


def test_a_small_gpt_makes_a_small_page_with_its_attention(show, tmp_path):
    loss, model = gpt(layers=4, width=64, length=32)
    page = show(mg.draw(loss, model))
    assert (tmp_path / "graph.html").stat().st_size < 2_000_000
    page.get_by_label("Search by name").fill("softmax")
    page.keyboard.press("Enter")
    attention = model.blocks[3].attention[0, 0, 31, 7].item()
    assert hover_cell(page, 0, (32, 32), 31, 7) == ("[0, 0, 31, 7]", attention)
    expect(page.locator("#details")).to_contain_text("The histogram counts all")


def test_a_long_loop_keeps_some_steps_and_the_one_that_failed(show, tmp_path):
    y = mg.ones(40, requires_grad=True)
    for step in range(1, 3001):
        y = (y.sin() + (-3 if step == 1234 else 3)).log()
    page = show(mg.draw(y.sum()))
    assert (tmp_path / "graph.html").stat().st_size < 2_000_000
    expect(page.get_by_text("showing step 1,234")).to_be_visible()
    page.get_by_role("slider").press("End")
    expect(page.get_by_text("showing step 3,000")).to_be_visible()


@pytest.mark.parametrize(
    "make",
    [
        lambda: mg.tensor(3),
        lambda: mg.zeros(0, 3, requires_grad=True).sum(),
        lambda: mg.tensor([mg.nan, mg.inf, 1e308, -1e308] * 4, requires_grad=True) * 1,
        lambda: mg.full((20,), 5e-324, requires_grad=True).sum(),
    ],
)
def test_odd_tensors_can_be_clicked(show, make):
    page = show(mg.draw(make()))
    for tensor in page.locator(".box:visible").all():
        tensor.click()
        expect(page.locator("#details")).to_contain_text("value")
    page.keyboard.press("ArrowRight")
