"""Follow a function as it runs, and report each name just before a line of it uses that name.

So a trace can be given up before a line that prints, and a line that does not run is no bar.
"""

import collections
import dis
import functools
import sys
from types import CodeType, FrameType
from typing import Any

from minigrad.compiler.errors import Line, Untraceable
from minigrad.compiler.purity import check_library_call, is_library
from minigrad.compiler.reach import Reach

# Not `dis.hasfree`, which lacks LOAD_DEREF in Python 3.14.
_NAMING = ("_DEREF", "MATCH_CLASS", "IS_OP")


@functools.lru_cache(maxsize=1024)
def _by_line(code: CodeType) -> dict[int | None, list[dis.Instruction]]:
    """The instructions that use a name. Under None stand those of handlers, and all after them."""
    lines, is_handler = collections.defaultdict(list), code.co_name == "__exit__"
    for instruction in dis.get_instructions(code):
        is_handler = is_handler or instruction.opname == "PUSH_EXC_INFO"
        if instruction.opcode in dis.hasname or instruction.opname.endswith(_NAMING):
            lines[instruction.positions and instruction.positions.lineno].append(instruction)
            if is_handler:
                lines[None].append(instruction)
    return lines


class Watcher:
    """Inside this block, `reach` learns of all that Python code uses. `line` is the user's last."""

    def __init__(self, reach: Reach) -> None:
        self.reach = reach
        self.line: Line = ("", 0)
        self.raised_at: Line | None = None
        self.has_refused = False
        self.seen: dict[Any, CodeType] = {}  # by its `id`, or by that, its globals' and a line

    def __enter__(self) -> None:
        self.previous = sys.gettrace()
        sys.settrace(self._on_event)

    def __exit__(self, kind: Any, *exception: object) -> None:
        if sys.getprofile() == self._resume:
            sys.setprofile(None)
        sys.settrace(self.previous)
        if kind is None and self.has_refused:
            raise Untraceable("it caught what was to end its trace", "Write `except Exception:`.")

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> Any:
        if id(frame.f_code) in self.seen:
            return None
        try:
            if is_library(module := str(frame.f_globals.get("__name__"))):
                return self._on_library_call(frame.f_code, module)
            self._on_line(frame, event, argument)
        except Untraceable:
            self.has_refused = True
            if not sys.getprofile():
                sys.setprofile(self._resume)
            raise
        return self._on_event

    def _resume(self, frame: FrameType, event: str, argument: Any) -> None:
        """Python stops tracing when we raise, but what a `finally` calls must be watched too."""
        if event == "call" and not sys.gettrace():
            sys.settrace(self._on_event)
            frame.f_trace = self._on_event

    def _on_library_call(self, code: CodeType, module: str) -> None:
        self.seen[id(code)] = code
        if not module.startswith("minigrad.compiler"):
            check_library_call(module, code.co_name)
            for name in code.co_names:
                self.reach.use(name, by_library=True)

    def _on_line(self, frame: FrameType, event: str, argument: Any) -> None:
        code, names = frame.f_code, frame.f_globals
        self.line = code.co_filename, frame.f_lineno
        if event == "exception" and not issubclass(argument[0], StopIteration | GeneratorExit):
            self.raised_at = self.line
        # Handlers count from the start, as they also run when the trace is given up.
        line = frame.f_lineno if event == "line" else None
        if (key := (id(code), id(names), line)) not in self.seen:
            self.seen[key] = code
            self._report(code, names, line)
            while self.reach.exits:
                function = self.reach.exits.pop()
                self._report(function.__code__, function.__globals__, None)

    def _report(self, code: CodeType, names: dict[str, Any], line: int | None) -> None:
        for instruction in _by_line(code).get(line, ()):
            if instruction.opname.endswith(("_GLOBAL", "LOAD_NAME")):
                self.reach.use_global(names, instruction.argval)
            elif instruction.opname == "IMPORT_NAME":
                self.reach.use_import(instruction.argval)
            elif instruction.opname in ("MATCH_CLASS", "IS_OP"):
                self.reach.use("is" if instruction.opname == "IS_OP" else "getattr")
            else:
                self.reach.use(instruction.argval)
