"""The package's layout: what it imports, and in which direction."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "minigrad"
LAYERS = {"ops": 0, "core": 1, "check": 3, "viz": 3, "cli": 5, "__main__": 5, "__init__": 4}
MODELS = 2  # all the rest


def imports(path):
    """The package's own files that this one names in its imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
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


def test_importing_loads_no_dependency_but_numpy():
    code = (
        "import sys, numpy; old = set(sys.modules); import minigrad; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )
    packages = {name.partition(".")[0] for name in loaded.stdout.split()}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"minigrad"}
