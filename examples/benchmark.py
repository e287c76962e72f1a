"""Time a training step under minigrad, PyTorch and whichever other peers are installed.

    python examples/benchmark.py [--quick] [part ...]

All run on one thread, in turns, and the best round of each counts.
"""

import os

# These must be set before NumPy and JAX start their thread pools.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
os.environ.update(VECLIB_MAXIMUM_THREADS="1", JAX_ENABLE_X64="1", JAX_PLATFORMS="cpu")
if hasattr(os, "sched_setaffinity"):  # JAX heeds nothing else
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import argparse
import functools
import gc
import importlib.metadata
import importlib.util
import itertools
import math
import platform
import subprocess
import sys
import time
import tracemalloc

import numpy as np
from workloads import checking, growth, peers, science, series, tiny, tutorial

import minigrad as mg
import minigrad.numpy

LIBS = {"minigrad": mg}
if importlib.util.find_spec("torch"):
    LIBS["torch"] = importlib.import_module("torch")
OTHERS = [name for name in ("llvmlite", "jax", *peers.PEERS) if importlib.util.find_spec(name)]


def seconds(f):
    start = time.perf_counter()
    f()
    return time.perf_counter() - start


def peak_bytes(f):
    tracemalloc.start()
    f()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def race(workloads, quick, rtol=1e-9):
    """Each contender's best seconds per step, and those that its first three steps took.

    All must show the same losses in those.
    """
    starts = {}
    for work, steps in workloads.items():
        starts[work], losses = {}, {}
        for name, step in steps.items():
            start = time.perf_counter()
            losses[name] = [step().item() for _ in range(3)]
            starts[work][name] = time.perf_counter() - start
            np.testing.assert_allclose(losses[name], losses["minigrad"], rtol, err_msg=name)
    best = {work: dict.fromkeys(steps, math.inf) for work, steps in workloads.items()}
    for work, steps in [*workloads.items()] * (1 if quick else 25):
        for name, step in steps.items():
            gc.collect(1)  # Nobody pays for the cycles that the one before left.
            count, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < 0.02 or not count:
                step()
                count += 1
            best[work][name] = min(best[work][name], elapsed / count)
    return best, starts


def table(header, rows):
    for cells in itertools.chain([header, ["---"] + ["--:"] * (len(header) - 1)], rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()


def times(title, results, *ratios, scale=1e6):
    """A table of times, and of each ratio `(a, b)`: how many times as long `a` takes as `b`."""
    columns = list(dict.fromkeys(name for found in results.values() for name in found))
    ratios = [pair for pair in ratios if set(pair) <= set(columns)]

    def row(work, found):
        cells = [f"{found[name] * scale:,.1f}" if name in found else "" for name in columns]
        return [
            work,
            *cells,
            *[f"{found[a] / found[b]:.2f}" if a in found else "" for a, b in ratios],
        ]

    table([title, *columns, *map(" / ".join, ratios)], itertools.starmap(row, results.items()))


def contenders(make, compiled=False):
    steps = {name: make(lib) for name, lib in LIBS.items()}
    if compiled and "llvmlite" in OTHERS:
        steps["mg.compile"] = mg.compile(make(mg), fullgraph=True)
    return steps


def eager(quick):
    entries = {}
    for name, work in tiny.WORKLOADS.items():
        others = {peer: make(work) for peer, make in peers.PEERS.items() if peer in OTHERS}
        entries[name] = contenders(work.eager) | {k: step for k, step in others.items() if step}
        entries[name]["by hand"] = peers.descend(work, work.by_hand)
    times("µs per step", race(entries, quick)[0], ("torch", "minigrad"))
    adam = functools.partial(tiny.WORKLOADS["moons"].eager, optimiser="Adam")
    models = {"moons with Adam": adam, "convnet": tiny.convnet, "transformer": tiny.transformer}
    models |= {"physics-informed": tiny.physics_informed, "actor-critic": tiny.actor_critic}
    entries = {name: contenders(make, compiled=not quick) for name, make in models.items()}
    times("µs per step", race(entries, quick)[0], ("torch", "minigrad"), ("torch", "mg.compile"))


def with_torch_compile(work):
    """It is left out where it does not run, as without a C++ compiler, or gives other losses."""
    torch = LIBS["torch"]
    torch.compiler.reset()
    steps = work.eager(torch), torch.compile(work.eager(torch))
    try:
        plain, found = [[step().item() for _ in range(3)] for step in steps]
        np.testing.assert_allclose(found, plain, 1e-9)
    except Exception:
        return None
    torch.compiler.reset()
    return torch.compile(work.eager(torch))


def compiled(quick):
    best, starts = {}, {}
    for name, work in {**tiny.WORKLOADS, "rk4": tiny.RungeKutta()}.items():
        steps = contenders(work.eager, compiled=True)
        steps.pop("torch", None)
        if "jax" in OTHERS and not (quick and isinstance(work, tiny.Loop)):
            steps |= {"jax.jit": peers.with_jax(work), "lax.scan": peers.with_jax(work, scan=True)}
        found = race({name: {k: step for k, step in steps.items() if step}}, quick)
        best, starts = best | found[0], starts | found[1]
    times("µs per step", best, ("jax.jit", "mg.compile"), ("lax.scan", "mg.compile"))
    times("ms for the first three steps", starts, scale=1e3)


def torch_compile(quick):
    """It builds C++ for many minutes, and so runs only if it is named."""
    if "torch" not in LIBS:
        return
    best = {}
    for name, work in tiny.WORKLOADS.items():
        steps = contenders(work.eager, compiled=True) | {"torch.compile": with_torch_compile(work)}
        best |= race({name: {k: step for k, step in steps.items() if step}}, quick)[0]
    times("µs per step", best, ("torch.compile", "mg.compile"))


def tutorials(quick):
    for dtype in "float32", None:
        entries = {
            name: contenders(functools.partial(make, dtype=dtype), compiled=not quick)
            for name, make in tutorial.MODELS.items()
        }
        best, _ = race(entries, quick, rtol=1e-3)
        title = f"ms per step, {dtype or 'defaults'}"
        times(title, best, ("torch", "minigrad"), ("torch", "mg.compile"), scale=1e3)


def value(function, x):
    """A step that gives the norm of a gradient, so that the gradients are compared."""
    return lambda: np.linalg.norm(function(x)[1])


def scientific(quick):
    entries = {}
    for name, make in science.WORKLOADS.items():
        f, x = make(minigrad.numpy)
        steps = entries[name] = {"minigrad": value(mg.value_and_grad(f), x)}
        if "llvmlite" in OTHERS and not quick:
            steps["mg.compile"] = value(mg.compile(mg.value_and_grad(f)), x)
        if "autograd" in OTHERS:
            autograd, xp = map(importlib.import_module, ["autograd", "autograd.numpy"])
            steps["autograd"] = value(autograd.value_and_grad(make(xp)[0]), x)
    # A turn here is one call, and a full collection of all that PyTorch and JAX have loaded can
    # fall into the same turn of every round. So the collector leaves those objects alone.
    gc.freeze()
    best, _ = race(entries, quick)
    gc.unfreeze()
    times("µs per gradient", best, ("autograd", "minigrad"), ("autograd", "mg.compile"))


def recurrences(quick):
    """Compiled gradients of long loops. Their time must grow in step with their length."""
    if "llvmlite" not in OTHERS:
        return
    rows = [("`v[t] = a + b * v[t - 1]`", series.filled_in, steps) for steps in (400, 3200)]
    rows += [("the same with `list.append`", series.appended, 1600), ("GARCH", series.garch, 2000)]
    entries = {}
    for name, make, steps in rows:
        f, x = make(steps := steps // 50 if quick else steps)
        both = mg.value_and_grad(f)
        entry = {
            "minigrad": value(both, x),
            "mg.compile": value(mg.compile(both, fullgraph=True), x),
        }
        if make is series.garch and "jax" in OTHERS:
            jax = importlib.import_module("jax")
            entry["lax.scan"] = value(jax.jit(jax.value_and_grad(series.garch(steps, jax)[0])), x)
        entries[f"{name}, {steps:,} steps"] = entry
    best, starts = race(entries, quick)
    times("µs per gradient", best, ("lax.scan", "mg.compile"))
    times("ms for the first three gradients", starts, scale=1e3)


def tracing(quick):
    """The peak memory of a call, and of one that is traced and compiled. LLVM's is not counted."""
    if "llvmlite" not in OTHERS:
        return
    rows = []
    for name, make in {"stored path": series.stored_path, "sampler": series.sampler}.items():
        f, x = make(10) if quick else make()
        peaks = [peak_bytes(functools.partial(g, x)) for g in (f, mg.compile(f, fullgraph=True))]
        rows.append([name, *[f"{peak / 1e6:.1f}" for peak in peaks]])
    table(["Peak MB of arrays and objects", "eager", "traced and compiled"], rows)


def checks(quick):
    """The time for one whole check of a hand-written LSTM layer."""
    ways = {
        "central difference": checking.plain_central_difference,
        "gradcheck, right": checking.gradcheck_right,
        "gradcheck, wrong": checking.gradcheck_wrong,
    }
    rounds = [[seconds(way) for way in ways.values()] for _ in range(1 if quick else 7)]
    first, *others = ways
    best = dict(zip(ways, np.min(rounds, axis=0)))
    times("ms per check", {"LSTM layer": best}, *[(name, first) for name in others], scale=1e3)


def loops(quick):
    counts = [30, 300] if quick else [1_000, 10_000]

    def row(name, loop):
        runs = [functools.partial(loop, count) for count in counts]
        each = [min(seconds(run) for _ in range(3)) / count for run, count in zip(runs, counts)]
        held = [peak_bytes(run) / count for run, count in zip(runs, counts)]
        return [name, *[f"{t * 1e6:.1f}" for t in each], *[f"{n:,.0f}" for n in held]]

    header = [f"{unit} at {count:,}" for unit in ("µs", "bytes") for count in counts]
    table(["Per turn of a loop", *header], itertools.starmap(row, growth.LOOPS.items()))


def memory(quick):
    def two_steps(make):
        step = make()
        for _ in range(2):
            _kept = step()

    def importing(module):
        return seconds(
            lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
        )

    wide = tiny.WORKLOADS["wide"]
    ours = peak_bytes(lambda: two_steps(lambda: wide.eager(mg))) / 1e6
    floor = peak_bytes(lambda: two_steps(lambda: peers.descend(wide, wide.by_hand))) / 1e6
    print(f"Peak memory on wide: {ours:.1f} MB, by hand {floor:.1f} MB ({ours / floor:.2f}x)")
    if "llvmlite" in OTHERS:
        step = mg.compile(tiny.WORKLOADS["neuron"].eager(mg), fullgraph=True)
        for _ in range(3):
            step()
        for count in [1_000] if quick else [1_000, 100_000]:
            peak = peak_bytes(lambda count=count: all(step() is not None for _ in range(count)))
            print(f"Peak memory over {count:,} compiled steps of the neuron: {peak:,} bytes")
    pairs = [[importing("minigrad"), importing("numpy")] for _ in range(1 if quick else 10)]
    ours, floor = np.min(pairs, axis=0) * 1e3
    print(f"Start and import: minigrad {ours:.0f} ms, numpy {floor:.0f} ms")


USUAL = eager, compiled, tutorials, scientific, recurrences, tracing, checks, loops, memory
PARTS = {part.__name__: part for part in (*USUAL, torch_compile)}


def main():
    parser = argparse.ArgumentParser(description=str(__doc__).splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all but the last")
    parser.add_argument("--quick", action="store_true", help="one round, and no slow compiling")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}: choose from {', '.join(PARTS)}")
    sys.setrecursionlimit(20_000)  # for micrograd
    versions = [
        f"{name} {importlib.metadata.version(name)}" for name in ["numpy", *list(LIBS)[1:], *OTHERS]
    ]
    print(f"Python {platform.python_version()} on {platform.machine()}, {', '.join(versions)}\n")
    for name in options.parts or [part.__name__ for part in USUAL]:
        PARTS[name](options.quick)


if __name__ == "__main__":
    main()
