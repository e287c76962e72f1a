"""Find the op behind a failed check, by checking each node of the graph alone."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.check.graphs import Program
from minigrad.check.judge import Settings
from minigrad.check.report import Report
from minigrad.check.sandbox import Sandbox
from minigrad.core.backward import gradients
from minigrad.core.graph import Gone, Node, ancestors
from minigrad.core.mode import QUIET
from minigrad.core.tensors import wrap
from minigrad.ops.op import Op

# Few entries of each node, as there may be thousands of nodes. Random directions see the rest.
BRIEF = Settings(max_entries=6, max_outputs=0, enough=1)

CUT = "a cut in the graph (detach, .item(), .data or no_grad)"
CUT_NOTE = (
    "No op is wrong on its own, so the result depends on {} by a route that the graph does not "
    "record. Look for .detach(), .item(), .data, no_grad, or a Function that uses a tensor "
    "which is not among its arguments."
)


def blame(program: Program, report: Report) -> Report:
    """The failed `report`, with its culprit."""
    root = program.run()._trace()
    nodes = ancestors(root)
    failed = [item.name for item in report.inputs if item.off and item.name in program.point]
    failed = failed or list(program.point)
    suspects = {x._node for name, x in zip(program.point, program.targets) if name in failed}
    calls: dict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        if node.op:
            calls[node.op.name].append(node)
            if not suspects.isdisjoint(node.inputs):
                suspects.add(node)
    seeds = {root: np.ones(np.shape(root.value))} if not isinstance(root.value, Gone) else {}
    upstreams = QUIET.copy().run(gradients, seeds, keep=suspects, prune=True)

    guilty, notes = [], []
    for name, group in calls.items():
        wrong = {
            call: alone
            for call, node in enumerate(group)
            if node.op and node in suspects
            if (alone := check_node(node, node.op, upstreams.get(node), report.order)).verdict
            == "fail"
        }
        if wrong:
            guilty.append((name, tuple(wrong)))
            items = [item for item in next(iter(wrong.values())).inputs if item.off]
            how = "".join(f"; {item.name}: {item.pattern or 'wrong'}" for item in items)
            notes.append(f"{name} fails on its own, in {len(wrong)} of {len(group)} call(s){how}.")
    culprit, wrong_calls = guilty[0] if guilty else (CUT, ())
    notes = notes or [CUT_NOTE.format(", ".join(failed))]
    return replace(
        report, culprit=culprit, culprit_calls=wrong_calls, notes=(*report.notes, *notes)
    )


def check_node(node: Node, op: Op, upstream: Any, order: int) -> Report:
    """Run one op again on the values that it saw, and check it."""
    values = [np.zeros(x.shape) if isinstance(x, Gone) else x for x in node.values]
    inputs = [wrap(x) if isinstance(x, np.ndarray | np.generic) else x for x in values]
    live = [i for i, parent in enumerate(node.inputs) if parent.requires_grad]
    # A rule may go wrong only for gradients as large, or as small, as those that really reach it.
    scale = 1.0 if upstream is None else float(np.abs(upstream).max(initial=0))
    scale = scale if 0 < scale < np.inf else 1.0
    with Sandbox(inputs) as sandbox:
        program = Program(
            lambda: op(*inputs, **node.args) * scale,
            [inputs[i] for i in live],
            {f"its input {i}": np.asarray(values[i], float) for i in live},
            sandbox,
        )
        return program.check(BRIEF) if order == 1 else program.check_second_order(BRIEF)
