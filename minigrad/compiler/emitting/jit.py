"""Turn kernels into machine code with LLVM, each only once in a process."""

import ctypes
import functools
import itertools
import re
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from minigrad.compiler.emitting import exponentials
from minigrad.compiler.emitting.kernels import Kernel, source
from minigrad.compiler.errors import Untraceable

OLDEST_LLVMLITE = (0, 45)


# The engine that holds each kernel's code. It goes when no program needs it.
_engines: weakref.WeakValueDictionary[Kernel, Any] = weakref.WeakValueDictionary()

# `run(job, arrays)`. A job holds the addresses of the buffers' list, of the first row and of the
# row to stop at, and then how many of `arrays` to enter in that list. It returns 0, or else the
# address of the row whose guard failed. An array's data pointer comes right after its header.
_RUN = """
define i64 @run(ptr %job, ptr %arrays) {{
start:
  %fields = load {{ptr, ptr, ptr, i64}}, ptr %job
  %buffers = extractvalue {{ptr, ptr, ptr, i64}} %fields, 0
  %first = extractvalue {{ptr, ptr, ptr, i64}} %fields, 1
  %stop = extractvalue {{ptr, ptr, ptr, i64}} %fields, 2
  %count = extractvalue {{ptr, ptr, ptr, i64}} %fields, 3
  br label %arrays_left
arrays_left:
  %i = phi i64 [0, %start], [%i_next, %enter_array]
  %has_array = icmp slt i64 %i, %count
  br i1 %has_array, label %enter_array, label %rows_left
enter_array:
  %array = call ptr inttoptr (i64 {get_item} to ptr)(ptr %arrays, i64 %i)
  %field = getelementptr i8, ptr %array, i64 {header}
  %data = load ptr, ptr %field
  %slot = getelementptr ptr, ptr %buffers, i64 %i
  store ptr %data, ptr %slot
  %i_next = add i64 %i, 1
  br label %arrays_left
rows_left:
  %row = phi ptr [%first, %arrays_left], [%next, %run_row]
  %is_done = icmp eq ptr %row, %stop
  br i1 %is_done, label %done, label %run_row
run_row:
  %kernel = load ptr, ptr %row
  %next = call ptr %kernel(ptr %row, ptr %buffers)
  %has_failed = icmp eq ptr %next, null
  br i1 %has_failed, label %failed, label %rows_left
failed:
  %address = ptrtoint ptr %row to i64
  ret i64 %address
done:
  ret i64 0
}}
"""


def check_llvmlite() -> None:
    """Raise unless there is an llvmlite to compile with."""

    try:
        import llvmlite.binding  # It is an extra, without which `compile` must still load.
    except ImportError:
        raise Untraceable("llvmlite is not installed", "Install the `compile` extra.") from None
    if tuple(map(int, re.findall(r"\d+", llvmlite.__version__))) < OLDEST_LLVMLITE:
        fix = "Install llvmlite 0.45 or later. If you use Numba, that takes Numba 0.62 or later."
        raise Untraceable(f"llvmlite {llvmlite.__version__} is too old", fix)


def _build(text: str) -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), jit=True
    )
    module = llvm.parse_assembly(text)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    (passes := builder.getModulePassManager()).run(module, builder)
    llvm.NewPassManager._dispose(passes)  # llvmlite's own `close` leaks it.
    passes.detach()
    engine = llvm.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    return engine


def engines(kernels: Iterable[Kernel]) -> dict[Kernel, Any]:
    """The engine of each of these kernels. Its `addresses` says where the code of each lies."""
    found = {kernel: _engines.get(kernel) for kernel in kernels}
    if new := {kernel: f"k{i}" for i, kernel in enumerate(found) if found[kernel] is None}:
        engine = _build("\n".join([exponentials.SOURCE, *itertools.starmap(source, new.items())]))
        engine.addresses = {k: engine.get_function_address(name) for k, name in new.items()}
        found |= dict.fromkeys(new, engine)
        _engines.update(found)
    return found


@functools.cache
def runner() -> Callable[[Any, tuple[Any, ...]], int]:
    """The loop that runs a table's rows. It keeps the GIL, as NumPy's loops may need it."""
    get_item = ctypes.cast(ctypes.pythonapi.PyTuple_GetItem, ctypes.c_void_p).value
    engine = _build(_RUN.format(get_item=get_item, header=object.__basicsize__))
    signature = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.py_object)
    run = signature(engine.get_function_address("run"))
    run.engine = engine  # type: ignore[attr-defined]
    return run
