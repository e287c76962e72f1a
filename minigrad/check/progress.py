"""Show how far a long check has come."""

import sys
import time

# Seconds before the line first shows, and between its updates.
DELAY, INTERVAL = 2.0, 0.2


class Progress:
    """One line that rewrites itself in a terminal or a notebook. A log gets nothing."""

    def __init__(self) -> None:
        self.due, self.width = time.monotonic() + DELAY, 0

    def show(self, text: str) -> None:
        if time.monotonic() >= self.due and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            line = f"gradcheck: {text}".ljust(self.width)
            print(f"\r{line}", end="", file=sys.stderr, flush=True)
            self.due, self.width = time.monotonic() + INTERVAL, len(line)

    def close(self) -> None:
        if self.width:
            print(f"\r{' ' * self.width}\r", end="", file=sys.stderr, flush=True)
