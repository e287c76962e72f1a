"""The lab notebooks are stored without outputs, run from top to bottom, and show what they say."""

import ast
import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import minigrad as mg

pyplot.switch_backend("agg")

LABS = sorted((Path(__file__).parents[1] / "examples").glob("*.ipynb"))


def code_cells(lab):
    cells = json.loads(lab.read_text(encoding="utf-8"))["cells"]
    return [cell for cell in cells if cell["cell_type"] == "code"]


@pytest.fixture
def run(monkeypatch):
    """Run a lab's cells as Jupyter does, rendering each plot and each cell's last value."""

    def show():
        pyplot.gcf().canvas.draw()
        pyplot.close()

    def run(lab):
        names = {"__name__": "lab"}
        for number, cell in enumerate(code_cells(lab), 1):
            tree, place = ast.parse("".join(cell["source"])), f"{lab.name}, cell {number}"
            last = tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else None
            exec(compile(tree, place, "exec"), names)
            shown = last and eval(compile(ast.Expression(last), place, "eval"), names)
            if shown is not None:
                assert (getattr(shown, "_repr_mimebundle_", None) or shown._repr_html_)()
        return names

    monkeypatch.setattr(pyplot, "show", show)
    return run


@pytest.mark.parametrize("lab", LABS, ids=lambda lab: lab.stem)
def test_a_lab_is_stored_without_outputs(lab):
    assert not any(cell["outputs"] or cell["execution_count"] for cell in code_cells(lab))


def test_lab_1_reproduces_both_original_programs(run):
    lab = run(LABS[0])
    np.testing.assert_allclose(lab["numerical_path"][-1], [20231.689205, 12001.211265], rtol=1e-6)
    for path in lab["hand_path"], lab["backprop_path"]:
        np.testing.assert_allclose(path[-1], [20231.69243374834, 12001.210187682611], rtol=1e-12)
    neuron = lab["neuron"].bias.item(), lab["neuron"].weight.item()
    np.testing.assert_allclose(neuron, [6.8792195831853995, 1.4824952279077466], rtol=1e-12)


def test_lab_2_finds_its_bugs_and_its_exercise_can_be_solved(run):
    pytest.importorskip("sklearn")
    lab = run(LABS[1])
    assert lab["first_losses"][-1] < lab["first_losses"][0] / 10
    assert [row.name for row in lab["report"].inputs if row.off] == ["p['W1']", "p['b1']"]
    assert lab["softplus_report"].culprit == "Softplus"
    assert lab["exercise"].verdict == "fail"

    def solution(g, cache):
        unit, length, gain = cache
        dunit = g * gain
        dx = (dunit - unit * (dunit * unit).sum(1, keepdims=True)) / length
        return dx, lab["normalize_backward"](g, cache)[1]

    assert mg.gradcheck(lab["normalize_forward"], lab["point"], backward=solution, strict=True)


def test_lab_3_diagnoses_and_fixes_its_net(run):
    pytest.importorskip("sklearn")
    lab = run(LABS[2])
    assert lab["deep_run"]["accuracy"] < 0.15
    assert lab["shallow_run"]["accuracy"] > 0.8 and lab["fixed_run"]["accuracy"] > 0.8
    assert lab["diagnosis"].marks
    assert not mg.summary(lab["batch_loss"](lab["fixed"]), lab["fixed"]).marks
