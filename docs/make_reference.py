"""Write reference.md from the package's signatures and docstrings: python docs/make_reference.py

Only minigrad's own text is used, so the page is the same under any Python, NumPy or SciPy.
"""

import ast
import functools
import importlib
import inspect
from pathlib import Path

import minigrad as mg

PAGE = Path(__file__).with_name("reference.md")
MODULES = [
    "minigrad",
    "minigrad.autograd",
    "minigrad.autograd.functional",
    "minigrad.linalg",
    "minigrad.nn",
    "minigrad.nn.functional",
    "minigrad.nn.init",
    "minigrad.nn.utils",
    "minigrad.nn.utils.parametrizations",
    "minigrad.nn.utils.rnn",
    "minigrad.optim",
    "minigrad.optim.lr_scheduler",
    "minigrad.distributions",
    "minigrad.utils.data",
]
# These follow another library's arguments, so their names are enough.
MIRRORS = [
    "minigrad.scipy.integrate",
    "minigrad.scipy.linalg",
    "minigrad.scipy.signal",
    "minigrad.scipy.spatial.distance",
    "minigrad.scipy.special",
    "minigrad.scipy.stats",
]
# The top level's headings, by a word in the name of the source file. The first match counts.
TOPICS = {
    "Making tensors": "tensors.core creation",
    "Joining and combining tensors": "functions methods",
    "Random numbers": "random",
    "Grad mode": "mode",
    "Transforms": "transforms",
    "Check, draw and compile": "check viz compiler",
    "Files": "serialization",
    "Types, devices and settings": "minigrad",
}
# Headings for the source files and the bases of `Tensor` whose names would say little.
HEADINGS = {
    "Conv": "Convolution",
    "Core": "Module",
    "Exits": "To Python and NumPy",
    "Rnn": "Recurrent",
    "Tensor": "General",
    "Views": "Shape and memory",
    "Writes": "In place",
}
INTRODUCTION = """\
# Reference

Every public name, with its signature and the first paragraph of its docstring. `help(nn.Linear)` \
gives the rest: arguments, shapes, formulas and an example. Where PyTorch has a name, its \
arguments, defaults, initial values and `state_dict` keys are PyTorch's, with \
[these differences](pytorch.md). `python docs/make_reference.py` writes this page.
"""


def public(module):
    """A module's public names and their values, without submodules."""
    names = getattr(module, "__all__", None)
    if names is None:
        names = [name for name in dir(module) if not name.startswith("_")]
        if "__path__" not in vars(module):  # A plain module's imports are for its own use.
            names = [name for name in names if home(getattr(module, name)) == module.__name__]
    values = {name: getattr(module, name) for name in sorted(names, key=lambda n: (n.lower(), n))}
    return {name: value for name, value in values.items() if not inspect.ismodule(value)}


def members(cls):
    """The public methods and properties that minigrad gives a class, by the base that has them."""
    found = {}
    for base in filter(is_ours, cls.__mro__):
        for name, value in vars(base).items():
            if not name.startswith("_") and is_ours(function_behind(value)):
                found.setdefault(name, (base, value))
    return dict(sorted(found.items()))


def function_behind(value):
    if isinstance(value, property):
        return value.fget
    if isinstance(value, functools.partial | functools.cached_property):
        return value.func
    return getattr(value, "__func__", value)


def home(value):
    """The name of the module that defines a function or a class."""
    value = function_behind(value)
    return value.__module__ if inspect.isfunction(value) or inspect.isclass(value) else ""


def is_ours(value):
    return home(value).partition(".")[0] == "minigrad"


def summary(value):
    text = inspect.cleandoc(function_behind(value).__doc__ or "")
    return " ".join(text.split("\n\n")[0].split())


class Default:
    """A default value as it is typed, or an ellipsis if it is no literal."""

    def __init__(self, value):
        self.text = repr(value).replace("'", '"')
        try:
            ast.literal_eval(self.text.replace("inf", "0"))
        except (SyntaxError, ValueError):
            self.text = str(value) if isinstance(value, mg.dtype) else "..."

    def __repr__(self):
        return self.text.replace("Ellipsis", "...")


def signature(value, bound=False):
    """The arguments without their annotations, which print differently in each Python."""
    if isinstance(value, property | functools.cached_property):
        return ""
    if inspect.isclass(value) and not (is_ours(value.__init__) or hasattr(value, "_fields")):
        return ""
    function = value.__func__ if isinstance(value, classmethod | staticmethod) else value
    parameters = [
        p.replace(
            annotation=p.empty, default=p.empty if p.default is p.empty else Default(p.default)
        )
        for p in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(parameters[bound and not isinstance(value, staticmethod) :]))


def table(entries):
    """A row for each (label, value, whether it is a method). Aliases go into one row."""
    rows = {}
    for label, value, bound in entries:
        owner, _, name = label.rpartition(".")
        labels = rows.setdefault((owner, signature(value, bound), summary(value) or name), [])
        is_original = name == getattr(value, "__name__", name)
        labels.insert(0 if is_original else len(labels), (label, summary(value)))
    lines = ["| Name | Summary |", "|---|---|"]
    for (_, arguments, _), ((first, text), *aliases) in rows.items():
        cells = in_a_line([first + arguments, *dict(aliases)]), text
        lines.append("| {} | {} |".format(*[cell.replace("|", r"\|") for cell in cells]))
    return "\n".join(lines) + "\n"


def in_a_line(names):
    return ", ".join(f"`{name}`" for name in names)


def module_section(module):
    values = public(module)
    classes = [value for value in values.values() if inspect.isclass(value)]
    groups, others = {}, []
    for name, value in values.items():
        if not is_ours(value):
            others.append(name)
        elif not (module is mg and is_a_method_too(name)):
            rows = groups.setdefault(topic_of(value, module), [])
            rows.append((name, value, False))
            if inspect.isclass(value) and value is not mg.Tensor:
                rows += method_rows(name, value, [*classes, mg.Tensor])
    yield summary(module) + "\n"
    for topic in filter(groups.__contains__, TOPICS if module is mg else sorted(groups)):
        if len(groups) > 1:
            yield f"### {topic}\n"
        yield table(groups[topic])
    if others:
        yield f"Also: {in_a_line(others)}.\n"


def topic_of(value, module):
    """A long table is split by the source file that defines each name."""
    source = home(value)
    if module is mg:
        return next(t for t, words in TOPICS.items() if any(w in source for w in words.split()))
    file = source.rpartition(".")[2].capitalize()
    return HEADINGS.get(file, file) if len(public(module)) > 30 else ""


def method_rows(name, cls, listed):
    """The documented members of a class, but for those that a listed base class has too."""
    inherited = {n for base in cls.__mro__[1:] if base in listed for n in members(base)}
    return [
        (f"{name}.{member}", value, True)
        for member, (_, value) in members(cls).items()
        if member not in inherited and summary(value)
    ]


def is_a_method_too(name):
    function, method = getattr(mg, name, None), getattr(mg.Tensor, name, None)
    return method is not None and inspect.unwrap(function) is inspect.unwrap(method)


def tensor_section():
    everything, groups = members(mg.Tensor), {}
    in_place = [n for n, (_, f) in everything.items() if n[-1] == "_" and hasattr(f, "__wrapped__")]
    for name, (base, value) in everything.items():
        if name not in in_place:
            label = name if is_a_method_too(name) else f"x.{name}"
            groups.setdefault(base, []).append((label, value, True))
    yield (
        "A name without `x.` is both a method and a function: `x.sum(dim)` or `mg.sum(x, dim)`. "
        "The function also takes `out=`.\n"
    )
    for base in filter(groups.__contains__, mg.Tensor.__mro__):
        yield f"### {HEADINGS.get(base.__name__, base.__name__)}\n"
        yield table(groups[base])
    yield f"These write the result of the method without the `_` into `x`: {in_a_line(in_place)}.\n"


def mirror_section():
    yield (
        "These are differentiable, and take SciPy's arguments. Any other name in these modules is "
        "SciPy's own. [Coming from NumPy](numpy.md) covers them, with `minigrad.numpy` and "
        "`minigrad.math`.\n"
    )
    rows = [
        f"| `{name}` | {in_a_line(public(importlib.import_module(name)))} |" for name in MIRRORS
    ]
    yield "\n".join(["| Module | Names |", "|---|---|", *rows, ""])


def reference():
    first, *rest = [(name, module_section(importlib.import_module(name))) for name in MODULES]
    sections = dict([first, ("Tensor", tensor_section()), *rest])
    sections["minigrad.scipy"] = mirror_section()
    links = [f"[{title}](#{title.replace('.', '').lower()})" for title in sections]
    parts = [INTRODUCTION, " · ".join(links) + "\n"]
    for title, section in sections.items():
        parts += [f"## {title}\n", *section]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
