"""Every `>>>` example in the package runs, and prints what it shows."""

import ast
import doctest
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim

PACKAGE = Path(__file__).parents[1] / "minigrad"
NAMES = {"mg": mg, "nn": nn, "F": nn.functional, "optim": optim, "np": np, "__name__": "example"}


def docstrings_with_examples():
    """They are read from the source, so that those of stubs and of private bases count too."""
    for path in sorted([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and ">>> " in str(node.value):
                place = f"{path.relative_to(PACKAGE).as_posix()}:{node.lineno}"
                yield pytest.param(node.value, path, node.lineno, id=place)


@pytest.mark.parametrize(("text", "path", "line"), list(docstrings_with_examples()))
def test_example(text, path, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.random.seed(0)
    examples = doctest.DocTestParser().get_doctest(text, NAMES, path.stem, str(path), line - 1)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    runner, report = doctest.DocTestRunner(verbose=False, optionflags=flags), []
    try:
        result = runner.run(examples, out=report.append)
    finally:
        mg.set_default_dtype(mg.float64)
    if result.failed:
        pytest.fail("".join(report), pytrace=False)
    assert result.attempted
