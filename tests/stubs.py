"""Write the stub file that declares `mg.exp` for `x.exp`, and so on: python tests/stubs.py"""

import inspect
from pathlib import Path

from minigrad.tensors import method_functions

STUB = Path(__file__).parents[1] / "minigrad" / "tensors" / "method_functions.pyi"
HEADER = '''\
"""Each function here is the `Tensor` method of its name. `python tests/stubs.py` writes this."""

# ruff: noqa: E501
# fmt: off
from collections.abc import Sequence
from typing import Any

from minigrad.ops.op import Value
from minigrad.tensors.core import Tensor
from minigrad.tensors.methods.products import SVD, Slogdet
from minigrad.tensors.methods.reductions import Dim, Extremes, Flag, Histogram
from minigrad.tensors.random import Generator
'''


class Text(str):
    """An annotation that prints as it was typed."""

    __repr__ = str.__str__


def declaration(name):
    method = getattr(method_functions, name)
    signature, kinds = inspect.signature(method), inspect.Parameter
    own, *others = signature.parameters.values()
    out = kinds("out", kinds.KEYWORD_ONLY, default=None, annotation="Tensor | None")
    parameters = [own.replace(name="input", annotation="Value"), *others, out]
    typed = [p.replace(annotation=Text(p.annotation)) for p in parameters]
    result = Text(signature.return_annotation.replace("Self", "Tensor"))
    summary = " ".join(inspect.getdoc(method).split("\n\n")[0].split())
    signature = inspect.Signature(sorted(typed, key=lambda p: p.kind), return_annotation=result)
    return f'\ndef {name}{signature}:\n    """{summary}"""\n'


def stub():
    return HEADER + "".join(map(declaration, sorted(method_functions.__all__)))


if __name__ == "__main__":
    STUB.write_text(stub(), encoding="utf-8", newline="\n")
