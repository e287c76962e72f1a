"""The pictures of a fit: `--plot` and `--graph`."""

import importlib.util
import io
import os
import sys
import warnings
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import nn
from minigrad.cli.errors import FitError, printable, quote
from minigrad.cli.report import equation
from minigrad.cli.training import Fit
from minigrad.utils.files import write_whole

# Names are the user's text, so $ is not mathematics, and tick labels must then do without it too.
_PLAIN_TEXT: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
}


def check_paths(source: Path | None, plot: Path | None, graph: Path | None) -> None:
    """Refuse before training what would fail, or do harm, after it."""
    if plot and importlib.util.find_spec("matplotlib") is None:
        raise FitError("--plot needs matplotlib: pip install matplotlib")
    if plot and graph and plot.resolve() == graph.resolve():
        raise FitError("--plot and --graph name the same file; give each its own")
    for path, suffixes in (plot, ".png .svg .pdf .jpg .jpeg"), (graph, ".png .svg .pdf .dot"):
        if source and path and path.exists() and path.samefile(source):
            raise FitError(f"cannot write {path}: it is the input file; choose another name")
        if path and path.suffix.lower() not in suffixes.split():
            raise FitError(f"cannot write {path}: the name must end in one of {suffixes}")
        if path and path.is_dir():
            raise FitError(f"cannot write {path}: it is a folder; choose another name")
        if path and not path.parent.is_dir():
            raise FitError(f"cannot write {path}: there is no folder {path.parent}; create it")


def save_graph(fit: Fit, path: Path) -> None:
    """Draw the fitted neuron and its loss, in the user's units."""
    data, (intercept, coefficients) = fit.data, fit.line()
    model = nn.Linear(len(data.features), 1)
    model.load_state_dict({"weight": mg.tensor(coefficients[None]), "bias": mg.tensor([intercept])})
    name = "features" if data.features[1:] else data.features[0]
    prediction = model(mg.Tensor(data.x, name=name))
    loss = nn.MSELoss()(prediction, mg.Tensor(data.y[:, None], name=data.target))
    prediction.name, loss.name = "prediction", "loss"
    try:
        mg.draw(loss, model).save(path)
    except RuntimeError as error:  # Graphviz is missing, or has failed.
        raise FitError(*str(error).splitlines()) from None


def save_plot(fit: Fit, path: Path) -> None:
    """Plot the data with the fitted line, beside the loss curve."""
    # Saving needs no backend, and the one that a notebook hands down may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    from matplotlib import figure, rc_context

    data, predictions = fit.data, fit.predict()
    x, label, title = data.x[:, 0], data.features[0], equation(fit, digits=5)
    if data.features[1:]:  # A plane cannot be drawn, but against its own predictions it is a line.
        x, label, title = predictions, "prediction", f"Fit on {len(data.features)} features"
    fonts, missing = _fonts(printable(label + data.target))
    if missing and path.suffix.lower() != ".svg":  # An SVG leaves its text to the viewer's fonts.
        print(f"minigrad fit: no font has {quote(missing)}; plot to an .svg file", file=sys.stderr)
    with rc_context(_PLAIN_TEXT | {"font.family": fonts}), warnings.catch_warnings(action="ignore"):
        page = figure.Figure(figsize=(10, 4), layout="constrained")
        left, right = page.subplots(1, 2)
        many, ends = len(x) > 2000, [np.argmin(x), np.argmax(x)]
        left.plot(x, data.y, "o", markersize=1 if many else 4, rasterized=many, label="data")
        left.plot(x[ends], predictions[ends], label="fitted line")
        # Matplotlib's own wrapping parses $ regardless.
        left.set(xlabel=printable(label), ylabel=printable(data.target), title=fill(title, 50))
        # The corner that a line leaves free; searching for the best one is slow on many points.
        left.legend(loc="upper left" if np.diff(predictions[ends]) >= 0 else "upper right")
        right.plot(fit.losses)
        right.set(xlabel="epoch", ylabel="MSE", title="Loss")
        # Drawn in memory, so that Ctrl-C or a failure leaves an older plot whole.
        page.savefig(picture := io.BytesIO(), format=path.suffix[1:].lower(), dpi=150)
    write_whole(path, picture.getvalue())


def _fonts(text: str) -> tuple[list[str], str]:
    """Matplotlib's own font, installed ones for what it lacks, and the characters that none has."""
    from matplotlib.font_manager import fontManager, get_font

    families, missing = [], set(map(ord, text + "0"))
    regular = (f for f in fontManager.ttflist if f.weight == 400 and "Last Resort" not in f.name)
    for font in sorted(regular, key=lambda f: (f.name != "DejaVu Sans", "Sans" not in f.name)):
        if missing and (found := missing & get_font(font.fname).get_charmap().keys()):
            families.append(font.name)
            missing -= found
    return families, "".join(map(chr, sorted(missing)))
