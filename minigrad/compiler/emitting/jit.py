"""Turn kernels into machine code with LLVM, each only once in a process."""

import weakref
from typing import Any

from minigrad.compiler.emitting.kernels import Kernel, source
from minigrad.compiler.errors import Untraceable

# The engine that holds each kernel's code. It goes when no program needs it.
_engines: weakref.WeakValueDictionary[Kernel, Any] = weakref.WeakValueDictionary()

_END = "define i64 @end(ptr %row, ptr %arrays) { ret i64 0 }"


def check_llvmlite() -> None:
    """Raise unless there is an llvmlite to compile with."""
    try:
        import llvmlite.binding  # It is an extra, without which `compile` must still load.
    except ImportError:
        raise Untraceable("llvmlite is not installed", "Install the `compile` extra.") from None
    if tuple(map(int, llvmlite.__version__.split(".")[:2])) < (0, 45):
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


def engines(kernels: dict[Kernel, int]) -> dict[Any, Any]:
    """The engine of each of these kernels.

    Its `addresses` says where the code of each lies. `end` is the address for a table's last row.
    """
    found = {kernel: _engines.get(kernel) for kernel in kernels}
    if new := {kernel: f"k{i}" for i, kernel in enumerate(found) if found[kernel] is None}:
        engine = _build("\n".join([_END, *map(source, new, new.values())]))
        engine.addresses = {k: engine.get_function_address(name) for k, name in new.items()}
        engine.end = engine.get_function_address("end")
        found |= dict.fromkeys(new, engine)
        _engines.update(found)
    return found
