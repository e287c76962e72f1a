"""The package's design: the order of its imports, its size, and that it is plain Python."""

import ast
import collections
import graphlib
import importlib
import inspect
import platform
import re
import subprocess
import sys

import pytest

import minigrad as mg
import stubs
from lines import PACKAGE, by_folder

SOURCES = {
    path.relative_to(PACKAGE).as_posix(): path.read_text(encoding="utf-8")
    for path in PACKAGE.rglob("*.py")
}
TOOLS = ["check", "viz", "compiler"]
# A file imports from its own part, and from those before it.
ORDER = [
    *("switch", "trees", "exports", "state/__init__", "state/objects", "state/frames"),
    *("ops", "engine", "tensors", "autograd"),
    *("arrays", "transforms", "numpy", "math", "scipy"),
    *("stand_ins", "linalg", "utils", "nn", "optim", "distributions", "serialization"),
    *("state/snapshot", *TOOLS, "__init__", "cli", "__main__"),
]


def imports(file):
    """The package's own files that this one imports, other than for type annotations."""
    tree = ast.parse(SOURCES[file])
    tree.body = [
        x for x in tree.body if "TYPE_CHECKING" not in ast.unparse(getattr(x, "test", x))[:30]
    ]
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and not node.level:
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        for parts in [name.split(".")[1:] for name in names if name.split(".")[0] == "minigrad"]:
            places = ["/".join(parts), "/".join(parts[:-1])]
            files = [
                f"{place}{end}".lstrip("/") for place in places for end in (".py", "/__init__.py")
            ]
            yield next(file for file in files if file in SOURCES)


def rank(file):
    (found,) = [i for i, part in enumerate(ORDER) if file.startswith((f"{part}.py", f"{part}/"))]
    return found


def in_a_fresh_process(code):
    return subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True)


def test_imports_point_one_way_and_form_no_cycle():
    graph = {file: set(imports(file)) for file in SOURCES}
    graphlib.TopologicalSorter(graph).prepare()  # It raises at a cycle.
    assert [(a, b) for a in graph for b in graph[a] if rank(b) > rank(a)] == []


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_can_be_deleted_without_breaking_the_others(tool):
    others = [file for file in SOURCES if file.split("/")[0] in set(TOOLS) - {tool}]
    assert [(a, b) for a in others for b in imports(a) if b.startswith(f"{tool}/")] == []


def test_importing_loads_only_what_a_model_needs():
    loaded = in_a_fresh_process(
        "import sys, numpy; old = set(sys.modules); import minigrad; print(*set(sys.modules) - old)"
    ).split()
    packages = {name.partition(".")[0] for name in loaded if name[0] != "_"}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"minigrad"}
    later = [*TOOLS, "arrays", "numpy", "transforms", "scipy", "cli"]
    assert not {f"minigrad.{name}" for name in later} & set(loaded)


@pytest.mark.parametrize("folder", ["nn", "optim", "utils", "cli"])
def test_models_are_built_on_the_public_face_of_tensors(folder):
    inner = re.compile(r"\._(?:node|value|alias|grad|array)\b")
    assert [
        file for file in SOURCES if file.startswith(folder) and inner.search(SOURCES[file])
    ] == []


@pytest.mark.xfail(strict=True, reason="the package is still over its cap")
def test_it_is_within_its_cap():
    assert by_folder().total() <= 16_500


def test_it_does_not_grow():
    assert by_folder().total() <= 17_850  # Lower this as the package shrinks toward its cap.


def test_each_class_name_means_one_thing():
    places = collections.defaultdict(list)
    for file, source in SOURCES.items():
        for name in re.findall(r"^class ([A-Za-z]\w*)", source, re.MULTILINE):
            places[name].append(file)
    assert {name: files for name, files in places.items() if files[1:]} == {}


def test_no_module_has_the_name_of_a_public_function_beside_it():
    for file in SOURCES:
        *folders, name = file.removesuffix(".py").removesuffix("/__init__").split("/")
        if folders[:1] != ["scipy"] and not name.startswith("_"):
            package = importlib.import_module(".".join(["minigrad", *folders]))
            assert not inspect.isfunction(vars(package).get(name)), file


def test_the_stub_file_is_up_to_date():
    assert stubs.STUB.read_text(encoding="utf-8") == stubs.stub(), "run python tests/stubs.py"


class TestPlainPython:
    """minigrad uses only the hooks that Python and NumPy publish, with these few exceptions."""

    @pytest.mark.parametrize(
        ("pattern", "allowed"),
        [
            (r"\bsettrace\b|\bimport gc\b|\bf_locals\b|(?m:^ *builtins\.\w+ = )", []),
            (r"-packages|\bsys\.monitoring\b", []),
            (r"\bco_names\b|\bimport dis\b", ["state/objects.py", "compiler/tracing/names.py"]),
            (r"\bsetprofile\b|\bcProfile\b", ["compiler/tracing/watching.py"]),
            (r"\bimport ctypes\b|\bfrom ctypes\b", ["compiler/emitting/"]),
            (r"\bopcode\b|\bco_code\b|\bf_lasti\b", ["tensors/methods/exits.py"]),
            (r"\bgetrefcount\b", ["tensors/memory/storage.py"]),
            (r"\bglibc\b", ["ops/kernels.py"]),
            (r"\b_getframe\b|\bcurrentframe\b", ["state/frames.py", "tensors/methods/exits.py"]),
        ],
    )
    def test_each_exception_is_in_one_place(self, pattern, allowed):
        found = [file for file, source in SOURCES.items() if re.search(pattern, source)]
        assert [file for file in found if not file.startswith(tuple(allowed))] == []
        assert bool(found) == bool(allowed)

    def test_the_opcode_tells_formatting_from_arithmetic(self):
        x = mg.tensor(1.5, requires_grad=True)
        assert "%.1f" % x == "1.5"  # noqa: UP031
        with pytest.raises(RuntimeError, match="detach"):
            float(x)

    def test_the_reference_count_tells_when_a_storage_is_alone(self):
        x = mg.zeros(2)
        view = x[0]
        assert not x._alias.is_alone()
        del view
        assert x._alias.is_alone()

    @pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is glibc that trims its heap")
    def test_the_allocation_at_import_keeps_freed_pages(self):
        script = """
import resource, numpy as np
{}
def faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    [np.ones(2**14) for _ in range(32)]
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
print([faults() for _ in range(5)][-1])
"""
        without, with_it = (
            int(in_a_fresh_process(script.format(x))) for x in ("", "import minigrad")
        )
        assert with_it < without / 10

    def test_the_stack_gives_the_users_line(self):
        with pytest.warns(UserWarning, match="not a leaf") as caught:
            assert (mg.ones(1, requires_grad=True) * 2).grad is None
        assert caught[0].filename == __file__
        assert (
            ".grad is None"
            in inspect.getsourcelines(sys.modules[__name__])[0][caught[0].lineno - 1]
        )


def test_a_step_can_be_followed():
    model, x = mg.nn.Linear(1, 1), mg.ones(4, 1)
    optimizer, loss_fn, stacks = mg.optim.SGD(model.parameters()), mg.nn.MSELoss(), []

    def step():
        optimizer.zero_grad()
        loss_fn(model(x), x).backward()
        optimizer.step()

    def note(frame, event, argument):
        if event == "call":
            stacks.append([x.f_code.co_name for x in (frame, frame.f_back, frame.f_back.f_back)])

    step()
    sys.setprofile(note)
    try:
        step()
    finally:
        sys.setprofile(None)
    assert ["walk", "backpropagate", "backward"] in stacks
    assert ["update", "step", "step"] in stacks
    assert len(stacks) <= 120
