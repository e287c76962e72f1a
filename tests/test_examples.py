"""The examples run as they stand, and learn what they set out to."""

import math
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate

import minigrad as mg

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")


def test_moons():
    example = run("moons")
    angle = np.linspace(0, math.pi, 50)
    upper = np.c_[np.cos(angle), np.sin(angle)]
    assert example["model"](mg.tensor(upper)).argmax(1).tolist() == [0] * 50
    assert example["model"](mg.tensor([1, 0.5] - upper)).argmax(1).tolist() == [1] * 50
    assert example["accuracy"] > 0.98


def test_transformer():
    example = run("transformer")
    words, known = example["written"].split()[:-1], example["TEXT"].split()
    assert len(words) > 15 and np.mean([word in known for word in words]) > 0.9
    windows = example["data"][mg.arange(len(example["TEXT"]))[:, None] + mg.arange(17)]
    guesses = example["model"](windows[:, :-1])[:, -1].argmax(1)
    assert (guesses == windows[:, -1]).double().mean() > 0.95


def test_oscillator():
    example = run("oscillator")
    t = example["t"].numpy().ravel()
    solved = integrate.solve_ivp(lambda t, u: [u[1], -u[1] - 4 * u[0]], (0, 4), [1, 0], t_eval=t)
    np.testing.assert_allclose(example["found"].numpy().ravel(), solved.y[0], atol=0.02)


def test_curve_fit():
    example = run("curve_fit")
    np.testing.assert_allclose(example["squares"].x, example["truth"], rtol=0.03)
    np.testing.assert_allclose(example["bfgs"].x, example["squares"].x, rtol=1e-5)


def test_pictures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("pictures")
    for name, words in {"mlp": "tanh", "rnn": "200 steps", "nan_hunt": "made an infinity"}.items():
        assert words in (tmp_path / f"{name}.svg").read_text(encoding="utf-8")


def test_benchmark():
    """It fails by itself unless all contenders compute the same losses."""
    command = [sys.executable, EXAMPLES / "benchmark.py", "--quick"]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    for row in b"neuron moons digits wide scalars rnn convnet transformer Peak import".split():
        assert row in printed


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_every_example_has_a_test(example):
    tests = "".join(
        path.read_text(encoding="utf-8") for path in Path(__file__).parent.rglob("*.py")
    )
    assert f'"{example.stem}"' in tests or f'{example.name}"' in tests
