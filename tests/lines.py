"""Count lines of code, without blank lines, comments, docstrings and stub files."""

import ast
import collections
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "minigrad"


def lines_of_code(path):
    source = path.read_text(encoding="utf-8")
    docstrings = {
        number
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)
        for number in range(node.lineno, node.end_lineno + 1)
    }
    lines = enumerate(map(str.strip, source.splitlines()), 1)
    return sum(1 for number, line in lines if line and line[0] != "#" and number not in docstrings)


def by_folder():
    counts = collections.Counter()
    for path in sorted(PACKAGE.rglob("*.py")):
        counts[path.relative_to(PACKAGE).parts[0]] += lines_of_code(path)
    return counts


if __name__ == "__main__":
    for name, count in [*by_folder().items(), ("all", by_folder().total())]:
        print(f"{count:6} {name}")
