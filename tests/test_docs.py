"""The code in the README and the docs runs, and prints what they say."""

import doctest
import importlib
import inspect
import re
import tomllib
from pathlib import Path

import pytest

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
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


@pytest.mark.parametrize(
    ("name", "section"),
    [
        ("minigrad", "Reference"),
        *[(f"minigrad.{name}", "Autograd") for name in ("autograd", "autograd.functional")],
        ("minigrad.linalg", "Ops"),
        *[(f"minigrad.nn{name}", "nn") for name in ("", ".functional", ".init")],
        *[(f"minigrad.nn.{name}", "nn") for name in ("utils", "utils.rnn")],
        *[(f"minigrad.{name}", "optim") for name in ("optim", "optim.lr_scheduler")],
        ("minigrad.distributions", "distributions"),
        ("minigrad.utils.data", "Data and files"),
        *[(f"minigrad.scipy.{name}", "Derivatives") for name in ("special", "linalg", "stats")],
    ],
)
def test_the_reference_has_every_public_name(name, section):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    text = re.search(rf"^(#+) {section}.*?(?=^\1 |\Z)", reference, re.DOTALL | re.MULTILINE)[0]
    names = public_names(importlib.import_module(name))
    assert names and names - set(re.findall(r"[`.](\w+)", text)) == set()


def public_names(module):
    """A package's public names, or a module's own, without those that it imports for itself."""
    if hasattr(module, "__all__"):
        return set(module.__all__)
    values = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
    if hasattr(module, "__path__"):
        return {name for name, value in values.items() if not inspect.ismodule(value)}
    functions = {name: value for name, value in values.items() if inspect.isfunction(value)}
    return {name for name, value in functions.items() if value.__module__ == module.__name__}


def test_the_changelog_opens_with_this_version():
    changelog = (ROOT / "docs" / "changelog.md").read_text(encoding="utf-8")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert re.search(r"^## (.+)", changelog, re.MULTILINE)[1] == project["version"]
