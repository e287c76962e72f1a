"""Pictures as files: with pygraphviz, with a stand-in for `dot`, and with neither."""

import json
import os
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.viz import rendering

posix = pytest.mark.skipif(os.name != "posix", reason="the stand-in for dot is a script")
NAMES = ["a|b", "{x}", "<b>", "a&b", "&amp;", "&#65;", '"q"', "it's", "end\\", "\\N", "\\\\", "w:0"]
NAMES += ["权重", "]]>", "a -> b", "%s", "node"]
SPELLED = {"a\nb": "a\\nb", "\x00\x1b[0m": "\\x00\\x1b[0m", "\ud800\uffff": "\\ud800\\uffff"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, and no `dot` on PATH."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("PATH", str(tmp_path))
    return tmp_path / "work"


@pytest.fixture
def picture():
    return mg.draw(mg.tensor(2.0, requires_grad=True).tanh())


def fake_dot(folder, code):
    script = folder.parent / "dot"
    script.write_text(f"#!{sys.executable}\nimport os, sys, time\n{code}\n")
    script.chmod(0o755)


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


@pytest.mark.parametrize(
    ("name", "start"),
    [("a.svg", b"<?xml"), ("图 1.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")],
)
def test_the_suffix_picks_the_format(picture, folder, name, start):
    picture.save(name)
    assert (folder / name).read_bytes().startswith(start)
    assert os.listdir() == [name]


def test_names_appear_as_typed():
    leaves = [mg.tensor(1.0, requires_grad=True, name=x) for x in [*NAMES, *SPELLED, "", " "]]
    picture = mg.draw(sum(leaves))
    shown = texts(picture._repr_svg_())
    for name in [*NAMES, *SPELLED.values()]:
        assert name in shown
        assert f" {name}  scalar" in str(picture)


def test_module_names_appear_as_typed():
    model = mg.nn.Sequential({name: mg.nn.Tanh() for name in NAMES})
    picture = mg.draw(model(mg.tensor(1.0, requires_grad=True)), model, fold=False)
    assert {f"{name}: Tanh" for name in NAMES} <= set(texts(picture._repr_svg_()))


def test_a_module_in_the_current_folder_does_not_shadow_graphviz(picture, folder):
    (folder / "pygraphviz.py").write_text("raise SystemExit(1)")
    assert "tanh" in texts(picture._repr_svg_())


@posix
def test_dot_on_the_path_comes_first(picture, folder):
    fake_dot(folder, "print(sys.argv[1], sys.stdin.read(), end='')")
    picture.save("a.svg")
    assert (folder / "a.svg").read_text() == f"-Tsvg {picture.source}"


@posix
def test_a_failed_save_keeps_the_old_file(picture, folder):
    fake_dot(folder, "print('half'); sys.exit('out of memory')")
    (folder / "a.svg").write_text("old")
    with pytest.raises(RuntimeError, match="out of memory"):
        picture.save("a.svg")
    assert (folder / "a.svg").read_text() == "old"
    assert os.listdir() == ["a.svg"]


@posix
@pytest.mark.parametrize("renderer", ["dot", "pygraphviz"])
def test_a_stuck_layout_is_stopped(folder, monkeypatch, renderer):
    stuck = "import time; time.sleep(600)"
    if renderer == "dot":
        fake_dot(folder, stuck)
    else:
        monkeypatch.setattr(rendering, "BUNDLED", stuck)
    with pytest.raises(TimeoutError, match=r"0\.2 s.*max_nodes"):
        mg.draw(mg.ones(1), timeout=0.2).save("a.svg")
    assert not os.listdir()


def test_without_graphviz_text_and_dot_still_work(picture, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    with pytest.raises(RuntimeError, match=r'(?s)pip install "pygraphviz>=2".*apt install'):
        picture.save("a.svg")
    with pytest.warns(UserWarning, match="needs Graphviz"):
        assert picture._repr_svg_() is picture._repr_html_() is None
    picture.save("a.dot")
    assert (folder / "a.dot").read_text() == picture.source
    assert "tanh" in str(picture)


def test_bad_paths_are_named(picture):
    with pytest.raises(ValueError, match=r"\.html, \.svg, \.png, \.pdf or \.dot"):
        picture.save("a.jpg")
    with pytest.raises(FileNotFoundError, match="make the folder"):
        picture.save("missing/a.svg")


def points_on(curve):
    """Many points along a chain of cubic Bézier curves, given their control points."""
    t = np.linspace(0, 1, 100)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.concatenate([weights @ curve[i : i + 4] for i in range(0, len(curve) - 1, 3)])


@pytest.mark.parametrize(("layers", "depth"), [(2, None), (4, None), (4, 2), (4, 3)])
def test_no_arrow_crosses_the_title_of_a_frame(layers, depth):
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, norm_first=True)
    model = nn.Sequential(nn.Embedding(9, 8), nn.TransformerEncoder(layer, layers))
    picture = mg.draw(model(mg.randint(0, 9, (4, 2))).sum(), model, depth=depth)
    layout = json.loads(rendering.render(picture.source, "json", 30))
    curves = [x for edge in layout["edges"] for x in edge.get("_draw_", []) if x["op"] == "b"]
    xs, ys = np.concatenate([points_on(curve["points"]) for curve in curves]).T
    words = [x for part in layout["objects"] for x in part.get("_ldraw_", []) if x["op"] == "T"]
    titles = [x for x in words if "Transformer" in x["text"] or "layers," in x["text"]]
    assert titles
    for title in titles:
        left, bottom = title["pt"]
        crossed = (left < xs) & (xs < left + title["width"]) & (bottom < ys) & (ys < bottom + 9)
        assert not crossed.any(), title["text"]
