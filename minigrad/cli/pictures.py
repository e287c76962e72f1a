"""The pictures of a fit: `--plot` and `--graph`."""

import io
import os
from importlib.util import find_spec
from pathlib import Path
from textwrap import fill

import numpy as np

import minigrad as mg
from minigrad import nn
from minigrad.cli.errors import FitError, printable
from minigrad.cli.report import equation
from minigrad.cli.training import Fit
from minigrad.utils.files import write_whole


def check_paths(source: Path | None, plot: Path | None, graph: Path | None) -> None:
    """Refuse before training what would fail, or do harm, after it."""
    if plot and find_spec("matplotlib") is None:
        raise FitError("--plot needs matplotlib: pip install matplotlib")
    if plot and graph and plot.resolve() == graph.resolve():
        raise FitError("--plot and --graph name the same file; give each its own")
    for path, suffixes in (plot, ".png .svg .pdf .jpg .jpeg"), (graph, ".png .svg .pdf .dot"):
        if source and path and path.exists() and path.samefile(source):
            raise FitError(f"cannot write {path}: it is the input file; choose another name")
        if path and path.suffix.lower() not in suffixes.split():
            raise FitError(f"cannot write {path}: the name must end in one of {suffixes}")
        if path and (path.is_dir() or not path.parent.is_dir()):
            raise FitError(f"cannot write {path}: name a file in a folder that exists")


def save_graph(fit: Fit, path: Path) -> None:
    """Draw the fitted neuron and its loss, in the user's units."""
    data, model = fit.data, nn.Linear(len(fit.coefficients), 1)
    model.load_state_dict({"weight": fit.coefficients[None], "bias": np.array([fit.intercept])})
    name = "features" if data.features[1:] else data.features[0]
    prediction = model(mg.Tensor(data.x, name=name))
    loss = nn.MSELoss()(prediction, mg.Tensor(data.y[:, None], name=data.target))
    prediction.name, loss.name = "prediction", "loss"
    mg.draw(loss, model).save(path)


def save_plot(fit: Fit, path: Path) -> None:
    """Plot the data with the fitted line, beside the loss curve."""
    # Saving needs no backend, and the one that a notebook hands down may not be installed here.
    os.environ.pop("MPLBACKEND", None)
    from matplotlib import figure, style
    from matplotlib.font_manager import fontManager, get_font

    data, predictions = fit.data, fit.predict()
    x, label, title = data.x[:, 0], data.features[0], equation(fit, digits=5)
    if data.features[1:]:  # A plane cannot be drawn, but against its own predictions it is a line.
        x, label, title = predictions, "prediction", f"Fit on {len(data.features)} features"
    # The default font ends after Cyrillic. Matplotlib falls back on the others in this list.
    rare = {code for code in map(ord, label + data.target) if code > 0x52F}
    regular = (f for f in fontManager.ttflist if f.weight == 400 and "Last Resort" not in f.name)
    fonts = [f.name for f in regular if rare and rare & get_font(f.fname).get_charmap().keys()]
    # Names are the user's text, so $ is not mathematics.
    settings = {"text.parse_math": False, "svg.fonttype": "none"}
    with style.context(["default", settings, {"font.family": ["DejaVu Sans", *fonts]}]):
        left, right = (page := figure.Figure(figsize=(10, 4), layout="constrained")).subplots(1, 2)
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
