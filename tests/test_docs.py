"""The code in the README and the docs runs, and prints what they say."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import minigrad as mg

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@every_page
def test_code(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names, loosely = {"__name__": "page"}, doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    for i, (code, shown) in enumerate(BLOCK.findall(page.read_text(encoding="utf-8"))):
        script = tmp_path / f"block{i}.py"
        script.write_text(code, encoding="utf-8")
        exec(compile(code, script, "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or doctest.OutputChecker().check_output(shown, printed, loosely), printed


@every_page
def test_links(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for link in re.findall(r"\]\((?!https?:)([^)#]+)", prose):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("module", [mg, mg.autograd, mg.nn, mg.nn.functional])
def test_the_reference_has_every_public_name(module):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    names = [name for name in dir(module) if not name.startswith("_")]
    public = {name for name in names if not inspect.ismodule(getattr(module, name))}
    assert public - set(re.findall(r"(?:`|\.|## )(\w+)", reference)) == set()
