"""Run Graphviz. It gets a process of its own, since nothing else can stop a stuck layout."""

import importlib.util
import shutil
import subprocess
import sys

MISSING = """drawing a picture needs Graphviz. Install it in one of these ways:
  pip install "pygraphviz>=2"
  sudo apt install graphviz, brew install graphviz, or winget install Graphviz.Graphviz
Without it, print(picture) and picture.save("graph.dot") still work."""

# The same as `dot -T<format> -Gdpi=<dpi>`, with the Graphviz inside pygraphviz's wheel.
BUNDLED = """import sys
format, options, *sys.path = sys.argv[1:]
import pygraphviz
graph = pygraphviz.AGraph(string=sys.stdin.buffer.read().decode())
sys.stdout.buffer.write(graph.draw(format=format, prog="dot", args=options))"""


def render(source: str, format: str, timeout: float | None) -> bytes:
    """The picture for some DOT text, as "svg", "png" or "pdf", or its layout as "json0"."""
    options = "-Gdpi=144" if format == "png" else "-Gdpi=72"
    if dot := shutil.which("dot"):
        command = [dot, f"-T{format}", options]
    elif importlib.util.find_spec("pygraphviz"):
        command = [sys.executable, "-c", BUNDLED, format, options, *map(str, sys.path)]
    else:
        raise RuntimeError(MISSING)
    try:
        done = subprocess.run(command, input=source.encode(), capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        advice = "Draw less, with a lower max_nodes= or depth=, or allow more with timeout="
        raise TimeoutError(f"Graphviz did not finish in {timeout:g} s. {advice}.") from None
    if done.returncode or not done.stdout:
        said = done.stderr.decode(errors="replace").strip()[-500:]
        raise RuntimeError(f"Graphviz ({command[0]}) failed with status {done.returncode}: {said}")
    return done.stdout
