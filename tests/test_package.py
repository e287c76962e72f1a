"""The package's layout: what it imports, and in which direction."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "minigrad"
TOOLS = ["check", "viz", "compiler"]
LAYERS = {
    **dict.fromkeys(["switch", "trees", "state"], 0),
    **{"ops": 1, "engine": 2, "tensors": 3, "numpy": 4},
    **dict.fromkeys(TOOLS, 6),
    **{"__init__": 7, "cli": 8, "__main__": 8},
}
MODELS = 5  # all the rest


def imports(path):
    """The package's own files that this one imports, other than for type annotations."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [
        node
        for node in tree.body
        if "TYPE_CHECKING" not in ast.unparse(getattr(node, "test", ast.Pass()))
    ]
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("minigrad"):
            base = PACKAGE.parent.joinpath(*node.module.split("."))
            for alias in node.names:
                places = (base / alias.name, base)
                files = (f for p in places for f in (p.with_suffix(".py"), p / "__init__.py"))
                yield next(file for file in files if file.exists())


def layer(path):
    return LAYERS.get(path.relative_to(PACKAGE).parts[0].removesuffix(".py"), MODELS)


def test_imports_point_down_and_form_no_cycle():
    graph = {path: set(imports(path)) for path in PACKAGE.rglob("*.py")}
    graphlib.TopologicalSorter(graph).prepare()  # raises at a cycle
    assert [(a, b) for a in graph for b in graph[a] if layer(b) > layer(a)] == []


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_can_be_deleted_without_breaking_the_others(tool):
    others = [path for name in TOOLS if name != tool for path in (PACKAGE / name).rglob("*.py")]
    assert [(a, b) for a in others for b in imports(a) if PACKAGE / tool in b.parents] == []


def test_importing_loads_no_dependency_but_numpy():
    code = (
        "import sys, numpy; old = set(sys.modules); import minigrad; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    packages = {name.partition(".")[0] for name in loaded.stdout.split()}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"minigrad"}


@pytest.mark.parametrize("folder", ["nn", "optim", "utils", "cli"])
def test_models_are_built_on_the_public_face_of_tensors(folder):
    for path in (PACKAGE / folder).rglob("*.py"):
        inner = r"\._(?:node|value|alias|grad|array)\b"
        assert re.findall(inner, path.read_text(encoding="utf-8")) == [], path
