"""What the command tells a user who has to change something."""

from collections.abc import Sequence


class FitError(RuntimeError):
    """A fault in the table, the options or the run."""


def quote(text: str) -> str:
    """A user's text as a message shows it: in quotes, on one line, and short."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey and a font cannot draw."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def name_lines(lines: Sequence[int]) -> str:
    """Line numbers as a message gives them: "line 5", or "lines 5, 9"."""
    return f"line{'s' * (len(lines) > 1)} {listing(lines)}"


def listing(items: Sequence[object]) -> str:
    """The first 20 items with commas between them, and how many more there are."""
    return ", ".join(map(str, items[:20])) + f" and {len(items) - 20:,} more" * (len(items) > 20)
