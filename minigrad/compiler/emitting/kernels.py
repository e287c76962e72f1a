"""A kernel as LLVM code: a nest of loops, around fused arithmetic or one of NumPy's inner loops."""

import ctypes
from typing import Any, NamedTuple

import numpy as np

from minigrad.compiler.emitting import exponentials
from minigrad.ops.dtypes import DTYPES, bool_, float32, float64, int64

TYPES = {float64: "double", float32: "float", int64: "i64", bool_: "i1"}
_SMALL_INTEGERS = {np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4)}
TYPES |= {dtype: f"i{8 * dtype.itemsize}" for dtype in _SMALL_INTEGERS}
_FLOATS = (float64, float32)
_TESTS = {"equal": "eq", "less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_INTRINSICS = {"absolute": "fabs", **{n: n for n in ("fabs", "sqrt", "floor", "ceil", "rint")}}
_MASKS = {"isnan": 0x3, "isinf": 0x204, "isfinite": 0x1F8}  # A bit for each class of floats.
_OF_TWO = ("maximum", "minimum", "copysign")
_EXTENSIONS = {"i": "sext {t} {0} to i64", "u": "zext {t} {0} to i64", "b": "zext i1 {0} to i64"}

APPROXIMATE: dict[str, Any] = {"exp": exponentials.exp, "tanh": exponentials.tanh}
"""These may differ from NumPy's in the last places."""

# By NumPy's name and the inputs' type. In each, {t} is that type and {i} an integer of its size.
INSTRUCTIONS: dict[tuple[str, Any], Any] = {
    (name, dtype): text
    for dtypes, texts in [
        (DTYPES, {"where": "select i1 {0}, {t} {1}, {t} {2}"}),
        (_FLOATS, {"add": "fadd {t} {0}, {1}", "subtract": "fsub {t} {0}, {1}"}),
        (_FLOATS, {"multiply": "fmul {t} {0}, {1}", "divide": "fdiv {t} {0}, {1}"}),
        (_FLOATS, {"negative": "fneg {t} {0}", "not_equal": "fcmp une {t} {0}, {1}"}),
        (_FLOATS, {name: f"fcmp o{test} {{t}} {{0}}, {{1}}" for name, test in _TESTS.items()}),
        (_FLOATS, {name: f"call {{t}} @llvm.{f}({{t}} {{0}})" for name, f in _INTRINSICS.items()}),
        (_FLOATS, {f: f"call {{t}} @llvm.{f}({{t}} {{0}}, {{t}} {{1}})" for f in _OF_TWO}),
        (_FLOATS, {f: f"call i1 @llvm.is.fpclass({{t}} {{0}}, i32 {_MASKS[f]})" for f in _MASKS}),
        (_FLOATS, {"fmuladd": "call {t} @llvm.fmuladd({t} {0}, {t} {1}, {t} {2})", **APPROXIMATE}),
        (_FLOATS, {"to_bits": "bitcast {t} {0} to {i}", "from_bits": "bitcast {i} {0} to {t}"}),
        (_FLOATS, {"shift_bits": "shl {i} {0}, {1}", "to_int64": "fptosi {t} {0} to i64"}),
        ([float64], {"to_float32": "fptrunc double {0} to float"}),
        ([float32], {"to_float64": "fpext float {0} to double"}),
        ([int64], {"add": "add i64 {0}, {1}", "subtract": "sub i64 {0}, {1}"}),
        ([int64], {"multiply": "mul i64 {0}, {1}", "negative": "sub i64 0, {0}"}),
        ([int64], {name: f"icmp s{test} i64 {{0}}, {{1}}" for name, test in _TESTS.items()}),
        ([int64], {f"to_{dtype}": f"sitofp i64 {{0}} to {TYPES[dtype]}" for dtype in _FLOATS}),
        ([bool_], {f"to_{dtype}": f"uitofp i1 {{0}} to {TYPES[dtype]}" for dtype in _FLOATS}),
        *[([x], {"to_int64": _EXTENSIONS[x.kind]}) for x in (bool_, *_SMALL_INTEGERS)],
        ([int64, bool_], {"equal": "icmp eq {t} {0}, {1}", "not_equal": "icmp ne {t} {0}, {1}"}),
        ([int64, bool_], {f"bitwise_{f}": f + " {t} {0}, {1}" for f in ("and", "or", "xor")}),
        ([int64, bool_], {"invert": "xor {t} {0}, -1"}),
    ]
    for name, text in texts.items()
    for dtype in dtypes
}


class InnerLoop(NamedTuple):
    """The C function with which a ufunc works through one stretch of its operands."""

    name: str
    function: int
    data: int
    sizes: tuple[int, ...] = ()
    steps: tuple[int, ...] = ()


def _pointer(array: int, position: int) -> int:
    return ctypes.c_int64.from_address(array + 8 * position).value


def inner_loop(ufunc: np.ufunc, dtypes: tuple[Any, ...]) -> InnerLoop:
    """A ufunc's loop for these types of its inputs and its result."""
    i = ufunc.types.index(f"{''.join(dtype.char for dtype in dtypes[:-1])}->{dtypes[-1].char}")
    # `PyUFuncObject` is part of NumPy's C API. After its header and four ints come these arrays.
    functions, data = (_pointer(id(ufunc) + object.__basicsize__, k) for k in (2, 3))
    if not _pointer(functions, i):
        raise NotImplementedError
    return InnerLoop(ufunc.__name__, _pointer(functions, i), data and _pointer(data, i))


class Operand(NamedTuple):
    """How a kernel steps through an array. Another operand may hold `moves` to add to that."""

    dtype: Any
    strides: tuple[int, ...]
    moves: int | None = None


class Fused(NamedTuple):
    """An instruction on operands, given by their positions, and on other instructions."""

    name: str
    dtype: Any  # of its last input
    inputs: "tuple[Fused | int, ...]"


class Kernel(NamedTuple):
    """At each point of `shape` it works out `body`, and does its `action` with that.

    That is to "write" it to the first operand, to accumulate it there by the instruction of this
    name, or to "guard": to write it, and stop the program if it is false. If `body` is an inner
    loop, that is called instead.
    """

    shape: tuple[int, ...]
    operands: tuple[Operand, ...]
    body: Fused | InnerLoop | int
    action: str = "write"

    def __str__(self) -> str:
        def text(body: Any) -> str:
            if isinstance(body, Fused):
                return f"{body.name}({', '.join(map(text, body.inputs))})"
            return f"x{body}" if type(body) is int else f"NumPy's {body.name} {body.sizes}"

        return f"{self.action} over {self.shape}: {text(self.body)}"


class _Writer:
    """The lines of one kernel's code."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.lines = kernel, list[str]()

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def do(self, dtype: Any, name: str, *operands: str | float) -> str:
        """One of the `INSTRUCTIONS`."""
        if callable(text := INSTRUCTIONS[name, dtype]):
            return str(text(lambda *xs: self.do(dtype, *xs), dtype, *operands))
        xs = [f"{float(dtype.type(x)):.17e}" if type(x) is float else x for x in operands]
        return self.emit(text.format(*xs, t=TYPES[dtype], i=f"i{8 * dtype.itemsize}"))

    def word(self, array: str, position: int | str) -> str:
        """The address of an item in an array of integers or pointers."""
        return self.emit(f"getelementptr i64, ptr {array}, i64 {position}")

    def address(self, k: int) -> str:
        operand = self.kernel.operands[k]
        offset = "0" if operand.moves is None else self.value(operand.moves)
        for d, stride in enumerate(operand.strides):
            offset = self.emit(f"add nsw i64 {offset}, {self.emit(f'mul nsw i64 %i{d}, {stride}')}")
        bits = operand.dtype.itemsize * 8
        return self.emit(f"getelementptr inbounds i{bits}, ptr %p{k}, i64 {offset}")

    def value(self, body: Any) -> str:
        if isinstance(body, Fused):
            return self.do(body.dtype, body.name, *map(self.value, body.inputs))
        dtype = self.kernel.operands[body].dtype
        if dtype == bool_:  # a byte in memory
            return self.emit(f"icmp ne i8 {self.emit(f'load i8, ptr {self.address(body)}')}, 0")
        return self.emit(f"load {TYPES[dtype]}, ptr {self.address(body)}")

    def store(self) -> None:
        kernel, dtype = self.kernel, self.kernel.operands[0].dtype
        value, kind = self.value(kernel.body), TYPES[dtype]
        if kernel.action not in ("write", "guard"):  # Any order will do, so sums are vectorised.
            text = INSTRUCTIONS[kernel.action, dtype].replace("fadd", "fadd reassoc")
            value = self.emit(text.format(self.value(0), value, t=kind))
        if dtype == bool_:
            value, kind = self.emit(f"zext i1 {value} to i8"), "i8"
        self.lines.append(f"store {kind} {value}, ptr {self.address(0)}")

    def call(self, loop: InnerLoop) -> None:
        count = len(self.kernel.operands)
        pointers = [f"ptr {self.address(k % count)}" for k in range(1, count + 1)]  # result last
        sizes, steps = ([f"i64 {n}" for n in ns] for ns in (loop.sizes, loop.steps))
        for name, items in {"%pointers": pointers, "%sizes": sizes, "%steps": steps}.items():
            self.lines.insert(1, f"{name} = alloca i64, i64 {len(items)}")
            for i, item in enumerate(items):
                self.lines.append(f"store {item}, ptr {self.word(name, i)}")
        f, data = (f"inttoptr (i64 {n} to ptr)" for n in (loop.function, loop.data))
        self.lines.append(f"call void {f}(ptr %pointers, ptr %sizes, ptr %steps, ptr {data})")

    def loops(self, d: int, before: str) -> None:
        """The loops from dimension `d` inward. `before` is the block that leads to them."""
        if d == len(self.kernel.shape):
            body = self.kernel.body
            return self.call(body) if isinstance(body, InnerLoop) else self.store()
        self.lines += [f"br label %loop{d}", f"loop{d}:"]
        self.lines.append(f"%i{d} = phi i64 [0, %{before}], [%next{d}, %end{d}]")
        self.loops(d + 1, f"loop{d}")
        self.lines += [f"br label %end{d}", f"end{d}:", f"%next{d} = add nsw i64 %i{d}, 1"]
        more = self.emit(f"icmp slt i64 %next{d}, {self.kernel.shape[d]}")
        self.lines += [f"br i1 {more}, label %loop{d}, label %after{d}", f"after{d}:"]

    def pointer(self, k: int) -> str:
        """Where an operand starts. This reads as `PyTuple_GET_ITEM` and `PyArray_DATA` do."""
        number = self.emit(f"load i64, ptr {self.word('%row', 2 * k + 1)}")
        offset = self.emit(f"load i64, ptr {self.word('%row', 2 * k + 2)}")
        items = self.word("%arrays", tuple.__basicsize__ // 8)
        array = self.emit(f"load ptr, ptr {self.word(items, number)}")
        data = self.emit(f"load ptr, ptr {self.word(array, object.__basicsize__ // 8)}")
        return self.emit(f"getelementptr i8, ptr {data}, i64 {offset}")


def source(kernel: Kernel, name: str) -> str:
    """A function that runs one row of a table on a tuple of arrays, and jumps to the next row.

    A row holds the function's address, and for each operand an array's number and an offset. A
    guard's row ends in the number that is returned if the guard fails.
    """
    writer, count, is_guard = _Writer(kernel), len(kernel.operands), kernel.action == "guard"
    parameters = ", ".join(f"ptr noalias %p{k}" for k in range(count))
    writer.lines.append(f"define internal i1 @{name}.body({parameters}) alwaysinline {{ start:")
    writer.loops(0, "start")
    writer.lines.append(f"ret i1 {writer.value(0) if is_guard else 'true'} }}")

    writer.lines.append(f"define i64 @{name}(ptr %row, ptr %arrays) {{")
    pointers = ", ".join(f"ptr {writer.pointer(k)}" for k in range(count))
    end, next_row = (writer.word("%row", 2 * count + n) for n in (1, 1 + is_guard))
    writer.lines += [
        f"%holds = call i1 @{name}.body({pointers})",
        "br i1 %holds, label %go_on, label %fail",
        f"fail: %number = load i64, ptr {end}",
        "ret i64 %number",
        f"go_on: %kernel = load ptr, ptr {next_row}",
        f"%result = musttail call i64 %kernel(ptr {next_row}, ptr %arrays)",
        "ret i64 %result }",
    ]
    return "\n".join(writer.lines)
