"""The code in the README and the docs runs, and prints what they say."""

import doctest
import re
import runpy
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


def test_the_reference_is_up_to_date():
    generator = runpy.run_path(str(ROOT / "docs" / "make_reference.py"))
    if generator["reference"]() != generator["PAGE"].read_text(encoding="utf-8"):
        pytest.fail("docs/reference.md is out of date. Run: python docs/make_reference.py")


def test_the_changelog_opens_with_this_version():
    changelog = (ROOT / "docs" / "changelog.md").read_text(encoding="utf-8")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert re.search(r"^## (.+)", changelog, re.MULTILINE)[1] == project["version"]
