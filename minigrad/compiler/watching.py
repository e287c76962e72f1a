"""Follow a function as it runs, and tell of each name just before a line of it uses that name."""

import collections
import contextlib
import dis
import functools
import gc
import sys
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

from minigrad.compiler.errors import Untraceable
from minigrad.compiler.purity import check_library_call, is_library
from minigrad.compiler.state import State


@functools.lru_cache(maxsize=1024)
def _by_line(code: CodeType, filename: str) -> dict[int | None, list[dis.Instruction]]:
    """The instructions that use a name. Under None stand those that follow a `try` or a `with`."""
    lines, is_handler = collections.defaultdict(list), code.co_name == "__exit__"
    for instruction in dis.get_instructions(code):
        is_handler = is_handler or instruction.opname == "PUSH_EXC_INFO"
        if instruction.opcode in dis.hasname or instruction.opcode in dis.hasfree:
            lines[instruction.positions and instruction.positions.lineno].append(instruction)
            if is_handler:
                lines[None].append(instruction)
    return lines


def _enter_line(state: State, code: CodeType, names: dict[str, Any], line: int | None) -> None:
    for instruction in _by_line(code, code.co_filename).get(line, ()):
        if instruction.opname.endswith(("_GLOBAL", "LOAD_NAME")):
            state.use_global(names, instruction.argval)
        elif instruction.opname == "IMPORT_NAME":
            state.use_import(instruction.argval)
        elif instruction.opname not in ("MAKE_CELL", "LOAD_CLOSURE"):
            state.use_name(instruction.argval)


@contextlib.contextmanager
def watching(state: State) -> Iterator[None]:
    """Inside this block, `state` learns of all that Python code reaches, before it is reached.

    So a trace can be given up before a line that prints, and a line that does not run is no bar.
    """
    seen: set[tuple[int, int, int | None]] = set()
    codes: dict[int, CodeType] = {}

    def on_call(frame: FrameType, event: str, argument: Any) -> Any:
        code, module = frame.f_code, frame.f_globals.get("__name__")
        if not is_library(module):
            return on_line(frame, event, argument)
        if id(code) not in codes and not module.startswith(__package__):
            codes[id(code)] = code
            check_library_call(module, code.co_name)
            for name in code.co_names:
                state.use_name(name, by_library=True)
        return None

    def on_line(frame: FrameType, event: str, argument: Any) -> Any:
        code, names = frame.f_code, frame.f_globals
        state.line = code.co_filename, frame.f_lineno
        # Handlers count from the start, as they also run when the trace is given up.
        key = (id(code), id(names), frame.f_lineno if event == "line" else None)
        if key not in seen:
            seen.add(key)
            codes[id(code)] = code
            state.use_code(code)
            _enter_line(state, code, names, key[2])
            while state.exits:
                function = state.exits.pop()
                _enter_line(state, function.__code__, function.__globals__, None)
        return on_line

    previous, was_collecting = sys.gettrace(), gc.isenabled()
    gc.disable()  # the finalizers that it runs are no part of the function
    sys.settrace(on_call)
    try:
        yield
    finally:
        is_intact = sys.gettrace() is on_call
        sys.settrace(previous)
        if was_collecting:
            gc.enable()
    if not is_intact:  # Python stops tracing once `on_line` has raised
        raise Untraceable("it caught what was to end its trace", "Write `except Exception:`.")
