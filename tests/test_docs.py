"""The code in the README and the docs runs, and prints what they say."""

import doctest
import re
import runpy
import tomllib
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

from lines import by_folder

pyplot.switch_backend("agg")

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def small_mnist(*args, **kwargs):
    """Data in the form that `fetch_openml` gives, with no download: the labels are strings."""
    return np.arange(20 * 784).reshape(20, 784) % 256, np.array(list("0123456789" * 2), object)


@every_page
def test_code(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if "sklearn" in page.read_text(encoding="utf-8"):
        monkeypatch.setattr(pytest.importorskip("sklearn.datasets"), "fetch_openml", small_mnist)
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


def test_the_readme_states_the_size_truly():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    stated = re.search(r"is ([\d,]+) lines of code. The whole package is ([\d,]+\d)", readme)
    engine, whole = (int(number.replace(",", "")) for number in stated.groups())
    lines = by_folder()
    assert engine == pytest.approx(lines["engine"], abs=10)
    assert whole == pytest.approx(lines.total(), abs=250)


def test_the_readme_lists_every_page_and_lab():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    paths = [path.relative_to(ROOT).as_posix() for path in [*PAGES[1:], *ROOT.glob("*/*.ipynb")]]
    assert [path for path in paths if f"]({path})" not in readme] == []


def test_the_changelog_opens_with_this_version():
    changelog = (ROOT / "docs" / "changelog.md").read_text(encoding="utf-8")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert re.search(r"^## (.+)", changelog, re.MULTILINE)[1] == project["version"]


# "slope", "share" and "steady" have proper uses too, so a pattern cannot judge them alone.
NON_STANDARD = re.compile(
    r"(?<![a-z])(chances|running.figures?|measured.slopes?|cures?|slips?|twins?|lend(s|ing)?|lent"
    r"|remnants?|at.stake)(?![a-z])",
    re.IGNORECASE,
)


def test_the_project_uses_the_standard_terms():
    folders = [ROOT / name for name in ("minigrad", "examples", "tests")]
    kinds = (".py", ".pyi", ".js", ".html", ".ipynb")
    files = [path for folder in folders for path in folder.rglob("*") if path.suffix in kinds]
    found = [
        f"{path.relative_to(ROOT)}:{number}: {match[0]}"
        for path in {*PAGES, *files} - {Path(__file__)}
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (match := NON_STANDARD.search(line))
    ]
    if found:
        advice = "Write probabilities, running statistics, numerical gradient, fix, mistake, copy:"
        pytest.fail("\n".join([advice, *sorted(found)]), pytrace=False)
