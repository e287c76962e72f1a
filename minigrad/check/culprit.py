"""Find the op behind a failed check, by checking each node of the graph alone."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from minigrad.check.graphs import Program
from minigrad.check.judge import Settings
from minigrad.check.report import Report
from minigrad.check.sandbox import Sandbox
from minigrad.check.subject import Array
from minigrad.core.backward import gradients
from minigrad.core.graph import Gone, Node, ancestors
from minigrad.core.mode import quiet
from minigrad.core.tensors import wrap
from minigrad.ops.op import Op

# Few entries of each node, as there may be thousands of nodes. Random directions see the rest.
BRIEF = Settings(outputs=0, entries=12, sample=0, ladders=0)

CUT = "a cut in the graph, such as detach or .item()"
CUT_NOTE = (
    "No op fails on its own, so part of the result takes a route that the graph does not record. "
    "Look for .detach(), .item(), .data, no_grad, or a Function that uses a tensor which is not "
    "among its arguments."
)
KINKS_NOTE = (
    "No op fails on its own, and the entries that are off sit on kinks. Where several kinks meet, "
    "the chain rule need not give a slope between the two sides. Try a point nearby."
)


def blame(program: Program, report: Report) -> Report:
    """The failed `report`, with its culprit."""
    ops, notes = check_nodes(program, report), list(report.notes)
    failed = [item for item in report.inputs if item.failed]
    if guilty := calls_with(ops, "fail"):
        for name, calls in guilty.items():
            notes.append(f"{name} fails on its own, in {len(calls)} call(s).")
            notes += [
                f"{name}, {x.name}: {x.pattern}." for x in ops[name][calls[0]].inputs if x.pattern
            ]
    elif unsure := calls_with(ops, "inconclusive"):
        notes.append(f"Not smooth or not finite here, so unconfirmed: {', '.join(unsure)}.")
        if not all(np.isfinite(item.claimed) for item in failed):  # a cut makes no NaN
            guilty = unsure
    if guilty:
        name, calls = next(iter(guilty.items()))
        return replace(report, culprit=name, culprit_calls=calls, notes=tuple(notes))
    if failed and all(item.spread and np.isfinite(item.claimed) for item in failed):
        inputs = tuple(replace(item, pattern=None) for item in report.inputs)
        return replace(report, verdict="inconclusive", inputs=inputs, notes=(*notes, KINKS_NOTE))
    return replace(report, culprit=CUT, notes=(*notes, CUT_NOTE))


def calls_with(ops: dict[str, list[Report]], verdict: str) -> dict[str, tuple[int, ...]]:
    calls = {op: tuple(i for i, r in enumerate(ops[op]) if r.verdict == verdict) for op in ops}
    return {op: found for op, found in calls.items() if found}


def check_nodes(program: Program, report: Report) -> dict[str, list[Report]]:
    """A report on each call of each op. A call that no failed input leads to counts as a pass."""
    out = program.run()
    nodes = ancestors(out._trace())
    cleared = {item.name for item in report.inputs if not item.failed and report.order == 1}
    suspects = {x._node for name, x in zip(program.point, program.targets) if name not in cleared}
    for node in nodes:
        if not suspects.isdisjoint(node.inputs):
            suspects.add(node)
    seeds = {out._node: np.ones(out.shape)}
    upstreams = quiet().run(gradients, seeds, keep=suspects, prune=True)
    ops = defaultdict(list)
    for node in nodes:
        if node.op:
            matters = node in suspects and np.size(upstreams[node])
            alone = (
                check_node(node, node.op, upstreams[node], report.order)
                if matters
                else Report("pass")
            )
            ops[node.op.name].append(alone)
    return ops


def check_node(node: Node, op: Op, upstream: Array, order: int) -> Report:
    """Run one op again on the values that it saw, and check it."""
    values = [np.zeros(x.shape) if isinstance(x, Gone) else x for x in node.values]
    inputs = [wrap(x) if isinstance(x, np.ndarray | np.generic) else x for x in values]
    live = [
        i for i, parent in enumerate(node.inputs) if parent.requires_grad and np.size(values[i])
    ]
    if not live:
        return Report("pass")
    # A rule may go wrong only for gradients as large, or as small, as those that really reach it.
    scale = float(np.abs(upstream[np.isfinite(upstream)]).max(initial=0)) or 1.0
    point = {f"input {i}": np.asarray(values[i], float) for i in live}
    with Sandbox(inputs) as sandbox:
        targets = [inputs[i] for i in live]
        program = Program(lambda: op(*inputs, **node.args) * scale, targets, point, sandbox)
        return program.check(BRIEF) if order == 1 else program.check_second_order(BRIEF)
