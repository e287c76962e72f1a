"""`minigrad fit` from the outside: answers, messages, exit status, pictures, and its manual."""

import json
import math
import os
import re
import shlex
import signal
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from minigrad.cli import main, training
from minigrad.cli.dataset import Samples

COMMAND = [sys.executable, "-m", "minigrad", "fit"]
MANUAL = (Path(__file__).parents[2] / "docs" / "fit.md").read_text(encoding="utf-8")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, on `text` if given: its status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def run(*options, text=None):
        if text is not None:
            Path("data.csv").write_text(text, encoding="utf-8")
        return main(["fit", *options, *["data.csv"] * (text is not None)]), *capsys.readouterr()

    return run


@pytest.fixture
def fit(run):
    def fit(*options, text=None):
        status, out, err = run("--json", *options, text=text)
        assert (status, err) == (0, "")
        return json.loads(out, parse_constant=pytest.fail)

    return fit


def csv(*columns):
    return "".join(",".join(map(repr, row)) + "\n" for row in np.column_stack(columns).tolist())


def line(result):
    return [result["intercept"], *result["coefficients"].values()]


def least_squares(*columns):
    """The intercept and coefficients, by elimination on the normal equations in exact fractions."""
    rows = np.array([[1, *map(Fraction, row)] for row in np.column_stack(columns).tolist()])
    system = (rows[:, :-1].T @ rows) * Fraction(1)
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return [float(value) for value in system[:, -1]]


def svg_text(path):
    return [text.strip() for text in ElementTree.parse(path).getroot().itertext()]


def test_the_embedded_rows(fit):
    result = fit()
    assert line(result) == approx([28216.868206703166, 9020.635598878354], rel=1e-13)
    assert result["mse"] == approx(2 * 12022161.568727467, rel=1e-13)
    variance = np.var([39343, 46205, 37731, 43525, 39891, 56642, 60150, 54445, 64445, 57189])
    assert result["r2"] == approx(1 - 2 * 12022161.568727467 / variance, rel=1e-13)
    assert (result["converged"], result["rows"], result["gradcheck"]) == (True, 10, "pass")
    # The loss is a parabola of curvature 2, so a forward difference is too high by its step.
    gap = np.subtract(result["forward_difference"], result["autograd"])
    assert gap == approx([1e-5, 1e-5], rel=1e-4)


A, B, NOISE = np.random.default_rng(0).normal(size=(3, 40))
YEARS = np.arange(1981.0, 2021)
HARD = {
    "seconds since 1970": (1.7e9 + np.arange(40), 3 * np.arange(40) + NOISE),
    "microseconds since 1970": (1.7e15 + np.arange(40), 3 * np.arange(40) + NOISE),
    "a target far from zero": (A, 1e12 + A + NOISE),
    "tiny": (1e-200 * A, 1e-190 * (A + NOISE)),
    "huge": (1e200 * A, 1e190 * (A + NOISE)),
    "mixed scales": (1e-12 * A, 1e12 * B, A + B + NOISE),
    "nearly collinear": (A, A + 1e-5 * B, A + NOISE),
    "a cubic in years": (YEARS, YEARS**2, (YEARS - 1000) ** 3, A),
    "a faint feature": (A, B, 1 + A + 1e-5 * B),
    "an outlier": (np.append(A, 1e6), np.append(B, 3)),
    "two rows": ([1.0, 2.0], [5.0, 3.0]),
}


@pytest.mark.parametrize("columns", HARD.values(), ids=HARD)
def test_hard_tables_reach_least_squares(fit, columns):
    result = fit(text=csv(*columns))
    assert line(result) == approx(least_squares(*columns), rel=1e-9, abs=0)
    assert result["converged"] and result["epochs"] < 200


@settings(derandomize=True, max_examples=20, deadline=None, database=None)
@given(st.integers(0, 2**32), st.integers(1, 5), st.integers(-20, 20), st.integers(0, 6))
def test_random_tables_reach_least_squares(seed, width, scale, offset):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(12, width)) @ rng.normal(size=(width, width))
    y, x = x.sum(axis=1) + rng.normal(size=12), (x + 10.0**offset) * 10.0**scale
    *_, result = training.train(Samples(list("abcde")[:width], "y", x, y, [], []), 0.1, None, seed)
    assert np.append(result.intercept, result.coefficients) == approx(
        least_squares(x, y), rel=1e-9, abs=0
    )


def test_an_exact_fit_with_a_zero_coefficient(fit):
    result = fit(text="b,a,y\n" + csv(A, B, 2 * B))
    assert list(result["coefficients"]) == ["b", "a"]
    assert line(result) == approx([0, 0, 2], rel=1e-15, abs=0)
    assert (result["mse"], result["r2"], result["converged"]) == (approx(0, abs=1e-28), 1, True)


def test_a_constant_target(fit, run):
    text = csv(A, np.full(40, 0.1))
    result = fit(text=text)
    assert (line(result), result["mse"], result["r2"]) == ([0.1, 0], 0, None)
    assert "undefined" in run(text=text)[1]


def test_log_target(fit):
    result = fit("--log-target", text="t,n\n" + csv(A, 5 * np.exp(-0.3 * A)))
    assert (result["target"], line(result)) == ("ln(n)", approx([math.log(5), -0.3], rel=1e-13))


def test_features_may_come_before_the_file(fit):
    text = "a,b,c,y\n" + csv(A, B, NOISE, 1 + A - NOISE)
    for options in ["a", "c"], ["c,a"], ["a", "--features", "c"]:
        assert fit("--features", *options, text=text)["coefficients"] == approx({"a": 1, "c": -1})


def test_epochs_and_seed(fit):
    short, long = fit("--epochs", "3"), fit("--epochs", "500")
    assert [(r["epochs"], r["converged"]) for r in (short, long)] == [(3, False), (500, True)]
    assert short == fit("--epochs", "3") != fit("--epochs", "3", "--seed", "1")
    x = np.array([1.1, 1.3, 1.5, 2, 2.2, 2.9, 3, 3.2, 3.2, 3.7])
    y = [39343, 46205, 37731, 43525, 39891, 56642, 60150, 54445, 64445, 57189]
    assert short["mse"] == approx(np.mean((np.polyval(line(short)[::-1], x) - y) ** 2), rel=1e-12)


@pytest.mark.parametrize("lr", ["0.005", "0.5", "0.99"])
def test_any_stable_rate_gets_there(fit, lr):
    assert line(fit("--lr", lr)) == approx([28216.868206703166, 9020.635598878354], rel=1e-12)


@pytest.mark.parametrize("options", ["--lr 1.01", "--lr 1.01 --epochs 1", "--lr 1e308 --epochs 2"])
def test_divergence(run, options):
    status, out, err = run("--json", *options.split())
    assert (status, out) == (1, "") and "diverges" in err


def test_a_rate_too_low_to_converge(run, monkeypatch):
    monkeypatch.setattr(training, "MAX_EPOCHS", 300)
    status, out, err = run("--json", "--lr", "1e-300")
    assert (status, json.loads(out)["converged"]) == (1, False) and "not converged after 300" in err


def test_the_log_stays_out_of_the_json(run):
    status, out, err = run("--json", "--log-every", "10", "--epochs", "20")
    result, log = json.loads(out), [entry.split() for entry in err.splitlines()]
    assert (status, [entry[1] for entry in log]) == (0, ["0", "10", "20"])
    assert [float(log[-1][i]) for i in (3, 6, 8)] == approx([result["mse"], *line(result)])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,y\n" + csv(A, np.full(40, 0.1), NOISE), "'b' is constant"),
        ("a,b,c,y\n" + csv(A, B, 1.8 * A + 32, NOISE), "'c' is collinear with 'a',? so"),
        ("a,b,c,y\n" + csv(A, B, A - B, NOISE), "'c' is collinear with 'a', 'b'"),
        ("a,b,y\n" + csv(A, A + 1e9, NOISE), "'b' is collinear with 'a'"),
        ("a,b,y\n" + csv(A > 0, A <= 0, NOISE), "'b' is collinear with 'a'"),
        (csv(1e-200 * A, 1e200 * B), "beyond the range"),
        (csv(1e200 * A, 1e-200 * B), "beyond the range"),
        ("x,y\n1,2\n2,\x1b[2J\n", r"line 3, column 'y': '\\x1b\[2J'"),
    ],
    ids=range(8),
)
def test_refused_tables(run, text, message):
    status, out, err = run(text=text)
    assert (status, out, err.count("\n")) == (1, "", 1) and re.search(message, err)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("absent.csv", "No such file or directory: 'absent.csv'"),
        ("folder.png", "folder.png"),
        ("binary.xlsx", "save it as CSV"),
        ("data.svg --encoding hex", "is not text in hex"),
        ("data.svg --encoding x", "is not text in x"),
        ("--plot absent/fit.png", "a folder that exists"),
        ("--plot folder.png", "folder.png"),
        ("--graph folder.png", "folder.png"),
        ("--plot fit.txt", "must end in"),
        ("--plot a.svg --graph ./a.svg", "same file"),
        ("data.svg --plot data.svg", "it is the input file"),
        ("data.svg --graph folder.png/../data.svg", "it is the input file"),
    ],
)
def test_refused_paths(run, options, message):
    Path("folder.png").mkdir()
    Path("binary.xlsx").write_bytes(b"PK\3\4" + np.random.default_rng(0).bytes(2000))
    Path("data.svg").write_text(csv(A, B))
    status, out, err = run(*options.split())
    assert (status, out) == (1, "") and message in err
    assert Path("data.svg").read_text() == csv(A, B)


@pytest.mark.parametrize(
    "options",
    [
        "--lr 0",
        "--lr nan",
        "--epochs 0",
        "--log-every 0",
        "--seed -1",
    ],
)
def test_refused_option_values(run, options):
    with pytest.raises(SystemExit, match="2"):
        run(*options.split())


def test_without_matplotlib(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    status, _, err = run("--plot", "fit.png")
    assert status == 1 and "pip install matplotlib" in err


def test_without_graphviz_the_result_is_kept(run, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    status, out, err = run("--json", "--graph", "neuron.svg")
    assert status == 1 and json.loads(out)["converged"]
    assert '\n  pip install "pygraphviz>=2"\n' in err
    assert run("--graph", "neuron.dot")[0] == 0 and "9021" in Path("neuron.dot").read_text()


def test_a_long_and_wide_table_is_shortened(run):
    status, out, _ = run(text=csv(np.random.default_rng(0).normal(size=(500, 12))))
    table = out.split("\n\n")[-1].splitlines()
    assert status == 0 and max(map(len, table)) <= 80
    numbers = [*map(str, range(1, 11)), "...", *map(str, range(491, 501))]
    assert [row.split()[0] for row in table[2:]] == numbers


def test_names_stay_text(run):
    x, y = r"[/b]:cat: $\x^$", "<b>&\x1b[31m"
    status, out, _ = run("--plot", "p.svg", "--graph", "g.svg", text=f"{x},{y}\n" + csv(A, B))
    assert status == 0 and out.count(x) == 3 and "\x1b" not in out
    assert {x, r"<b>&\x1b[31m", "data", "fitted line", "epoch"} <= set(svg_text("p.svg"))
    assert {x, "weight", "bias"} <= set(svg_text("g.svg"))


@pytest.mark.filterwarnings("ignore:Glyph .* missing from font")
@pytest.mark.parametrize("columns", [(A, B), (A, B, NOISE), (A, 0 * B)])
def test_a_plot_with_names_that_need_another_font(run, columns):
    header = ",".join(["年龄", "身高", "工资\U00013000"][-len(columns) :])
    status, *_ = run("--plot", "p.png", text=header + "\n" + csv(*columns))
    assert status == 0 and Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_under_a_notebook_backend_and_mathtext_ticks(tmp_path):
    (tmp_path / "matplotlibrc").write_text("axes.formatter.use_mathtext: True\n")
    env = os.environ | {"MPLBACKEND": "inline-absent", "MATPLOTLIBRC": str(tmp_path)}
    subprocess.check_output([*COMMAND, "--plot", tmp_path / "fit.svg"], env=env)
    texts = svg_text(tmp_path / "fit.svg")
    assert "50000" in texts and not any("$" in text for text in texts)


def test_an_encoding_other_than_utf_8_is_named_and_can_be_set(fit, run):
    text = "год,цена\n1,12\n2,14\n4,18\n"
    assert fit(text=text)["notes"] == []
    Path("data.csv").write_bytes(text.encode("cp1251"))
    assert re.fullmatch(r"Read the file as cp1252; .* --encoding", *fit("data.csv")["notes"])
    result = fit("data.csv", "--encoding", "windows-1251")
    assert (result["target"], result["coefficients"]) == ("цена", approx({"год": 2}))
    assert result["notes"] == []
    status, _, err = run("data.csv", "--encoding", "utf-8")
    assert status == 1 and "not text in utf-8" in err


def test_dropped_rows_are_reported(fit):
    text = "n,x,y\na,1,12\nb,2,14\nc,4,18\nd,5,\ne,7,24\nAll,19,68\n"
    result = fit("--drop-missing", "--totals", "drop", text=text)
    assert (line(result), result["rows"], result["dropped_lines"]) == (approx([10, 2]), 4, [5, 7])


def test_an_ascii_stdout(tmp_path):
    (tmp_path / "data.csv").write_text("年,y\n1,3\n2,5\n3,7\n", encoding="utf-8")
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    out = subprocess.check_output([*COMMAND, tmp_path / "data.csv"], env=env).decode("ascii")
    assert out.startswith(r"y = 1 + 2 * \u5e74") and "R^2 1" in out


@posix_only
@pytest.mark.parametrize("interrupt", [False, True])
def test_a_closed_pipe_and_ctrl_c_end_it_quietly(interrupt):
    command = [*COMMAND, "--epochs", "1000000", "--log-every", "100"]
    # A background job ignores Ctrl-C, and a child would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, previous)
    with process:
        assert process.stdout.readline().startswith(b"epoch")
        process.send_signal(signal.SIGINT) if interrupt else process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 130 if interrupt else 1)


def test_the_progress_bar_is_for_terminals(run, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    assert run("--epochs", "50")[2] == ""
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    _, out, err = run("--epochs", "50", "--json")
    assert "Training" in err and "100%" in err and json.loads(out)["epochs"] == 50
    assert run("--epochs", "50", "--log-every", "10")[2] == ""


def test_the_manual(run):
    """Each `$ minigrad` line runs, and prints what the page shows, where `...` is anything."""
    sessions = "".join(re.findall(r"```console\n(.*?)```", MANUAL, re.DOTALL))
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n|\n)*)", sessions, re.MULTILINE)
    assert len(steps) > 4
    for command, shown in steps:
        program, *words = shlex.split(command)
        if program == "cat":
            Path(words[0]).write_text(shown, encoding="utf-8")
            continue
        status, out, err = run(*words[1:])
        pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
        assert re.fullmatch(pattern, " ".join((out + err).split())), command
        assert status == shown.startswith("minigrad fit:")
