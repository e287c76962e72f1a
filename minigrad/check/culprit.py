"""Find the op behind a failed check, by checking each node of the graph alone."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.check.arguments import signature_of
from minigrad.check.compare import Settings
from minigrad.check.findings import NONLINEAR, ONE_TRIANGLE
from minigrad.check.report import InputReport, Report
from minigrad.check.sandbox import Sandbox
from minigrad.engine.memory import Placeholder
from minigrad.engine.node import ancestors
from minigrad.ops.op import result
from minigrad.tensors.core import wrap

if TYPE_CHECKING:
    from minigrad.check.tensor_functions import TensorFunction

# Few entries of each node, as there may be thousands of nodes. Random directions see the rest.
BRIEF = Settings(outputs=0, entries=12, sample=0, sweeps=0)

CUT = "a cut in the graph, such as detach or .item()"
CUT_NOTE = (
    "No op fails on its own, so the graph misses part of the computation. Look for .detach(), "
    ".item(), .data, no_grad, or a Function that uses a tensor which is not among its arguments."
)
PADDING = "an embedding's padding_idx"
PADDING_NOTE = "{}: the row of its padding_idx has no gradient, on purpose. Check without padding."
KINKS_NOTE = "No op fails on its own, and the wrong entries are where kinks meet. Try nearby."


def blame(program: "TensorFunction", report: Report, settings: Settings) -> Report:
    """The failed `report`, with its culprit."""
    failed = [item for item in report.inputs if item.failed]
    patterns = {item.pattern for item in failed}
    if patterns == {ONE_TRIANGLE}:
        return report
    padded = [item for item in failed if is_padding(program, item)]
    report = report.add(*[PADDING_NOTE.format(item.name) for item in padded])
    if padded and padded == failed:
        return replace(report, culprit=PADDING)
    if not program.sandbox.is_minigrad:  # PyTorch's nodes cannot be run again
        own = {getattr(node, "_forward_cls", None) for node in program.sandbox.graph(program.run())}
        names = ", ".join(sorted(function.__name__ for function in own if function))
        return report.add(f"Look first at the backward of {names}.") if names else report
    ops = check_nodes(program, replace(BRIEF, order=report.order, progress=settings.progress))
    at_fault = calls_with(ops, "fail")
    for name, calls in at_fault.items():
        first = ops[name][calls[0]]
        notes = [f"{name}, {x.name}: {x.pattern}." for x in first.inputs if x.pattern]
        count = f"{len(calls)} calls" if len(calls) > 1 else "1 call"
        report = report.add(f"{name} fails on its own, in {count}.", *notes)
    if not at_fault and (unsure := calls_with(ops, "inconclusive")):
        report = report.add(f"Not smooth or not finite here, so unconfirmed: {', '.join(unsure)}.")
        if not all(np.isfinite(item.claimed) for item in failed):  # a cut makes no NaN
            at_fault = unsure
    if at_fault:
        name, calls = next(iter(at_fault.items()))
        return replace(report, culprit=name, culprit_calls=calls)
    if failed and all(item.spread and np.isfinite(item.claimed) for item in failed):
        inputs = tuple(replace(item, pattern=None) for item in report.inputs)
        return report.add(KINKS_NOTE, verdict="inconclusive", inputs=inputs)
    # A rule may go wrong only for upstream gradients of an unusual size. No cut does that.
    return report if NONLINEAR in patterns else report.add(CUT_NOTE, culprit=CUT)


def is_padding(program: "TensorFunction", item: InputReport) -> bool:
    """Whether what is wrong in `item` fits in a row that an embedding leaves out on purpose."""
    sandbox, table = program.sandbox, dict(zip(program.point, program.targets)).get(item.name)
    if table is None or table.ndim != 2 or not item.index or item.off > table.shape[1]:
        return False
    for module in sandbox.of_type(sandbox.module_type):
        if getattr(module, "weight", None) is table and hasattr(module, "padding_idx"):
            return module.padding_idx in (item.index[0], item.index[0] - len(module.weight))
    # With no module to ask, as after `F.embedding`, the row must have no gradient at all.
    names = (str(getattr(node, "op", node)).lower() for node in sandbox.graph(program.run()))
    return item.claimed == 0 and any("embedding" in name for name in names)


def calls_with(ops: dict[str, list[Report]], verdict: str) -> dict[str, tuple[int, ...]]:
    calls = {op: tuple(i for i, r in enumerate(ops[op]) if r.verdict == verdict) for op in ops}
    return {op: found for op, found in calls.items() if found}


def check_nodes(program: "TensorFunction", settings: Settings) -> dict[str, list[Report]]:
    """A report on each call of each op."""
    ops, nodes = defaultdict(list), ancestors(program.run()._current_node())
    for i, node in enumerate(nodes):
        if node.op:
            settings.progress.show(f"looking for the culprit, op {i + 1:,} of {len(nodes):,}")
            ops[node.op.name].append(check_node(program, node, settings))
    return ops


def check_node(program: "TensorFunction", node: Any, settings: Settings) -> Report:
    """Run one op again on the values that it saw, and check it."""
    values = [np.zeros(x.shape) if isinstance(x, Placeholder) else x for x in node.values]
    inputs = [wrap(x) if isinstance(x, np.ndarray | np.generic) else x for x in values]
    live = [i for i, x in enumerate(node.inputs) if x.requires_grad and np.size(values[i])]
    if not live or node.op is result:  # that op only picks one of several results
        return Report("pass")
    run = partial(node.op, *inputs, **node.args)
    names = list(signature_of(getattr(node.op, "function", node.op.forward)).parameters)
    if len(names) != len(inputs):  # some of its arguments are settings
        names = [f"input {i}" for i in range(len(inputs))]
    point = {names[i]: np.asarray(values[i], float) for i in live}
    with Sandbox((), inputs).open() as sandbox:
        return type(program)(run, [inputs[i] for i in live], point, sandbox).check(settings)
