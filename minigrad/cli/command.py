"""The options of `minigrad fit`, the order of its steps, and its exit status."""

import argparse
import io
import os
import sys
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import Progress

from minigrad.cli import pictures, report
from minigrad.cli.dataset import select
from minigrad.cli.errors import FitError, printable
from minigrad.cli.table.reader import read_file
from minigrad.cli.training import DEFAULT_LR, train

_SALARIES = Path(__file__).with_name("salaries.csv")


def main(argv: list[str] | None = None) -> int:
    """Run the `minigrad` command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Names may not fit its encoding.
    try:
        with np.errstate(all="ignore"):  # Each step looks at its own results for overflow.
            _fit(_options(argv))
        return 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has left, as `head` does. Python's flush at exit must not fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, RuntimeError) as error:  # A FitError is one, and so is a missing Graphviz.
        print("minigrad fit:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        return 1


def _fit(args: argparse.Namespace) -> None:
    pictures.check_paths(args.file, args.plot, args.graph)
    quiet, log = bool(args.log_every) or not sys.stderr.isatty(), sys.stderr if args.json else None
    with Progress(console=Console(stderr=True, quiet=quiet), transient=True, disable=quiet) as bar:
        task = bar.add_task("Reading", total=None)
        data = select(read_file(args.file or _SALARIES, args.encoding, args.header), args)
        bar.reset(task, description="Training", total=args.epochs)
        for fit in train(data, args.lr, args.epochs, args.seed):
            bar.update(task, completed=fit.epochs)
            if args.log_every and fit.epochs % args.log_every == 0:
                state = f"MSE {fit.losses[-1]:<16.10g} {report.equation(fit)}"
                print(f"epoch {fit.epochs:<6} {state}", file=log, flush=True)
    try:
        if args.plot:
            pictures.save_plot(fit, args.plot)
        if args.graph:
            pictures.save_graph(fit, args.graph)
    finally:  # A picture that fails must not cost the result, nor a closed pipe the pictures.
        (report.print_json if args.json else report.print_report)(fit)
    if not fit.converged and args.epochs is None:
        raise FitError(f"not converged after {fit.epochs:,} epochs; try --lr {DEFAULT_LR}")


def _options(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="minigrad", description="Autodiff for tiny models.")
    about = "Fit a line to a table by training one neuron with gradient descent."
    fit = parser.add_subparsers(required=True).add_parser("fit", help=about, description=about)
    add = fit.add_argument
    add("file", nargs="?", type=Path, metavar="FILE", help="CSV or TSV (default: ten salaries)")
    add("--target", metavar="COLUMN", help="name or position from 1 (default: the last column)")
    add("--features", nargs="+", action="extend", metavar="COLUMN", help="default: all others")
    add("--log-target", action="store_true", help="fit the natural logarithm of the target")
    add("--drop-missing", action="store_true", help="leave out rows with a gap, and list them")
    add("--totals", choices=["drop", "keep"], help="what to do with rows of totals or means")
    add("--encoding", metavar="NAME", help="such as cp1251 or shift_jis (default: guessed)")
    add("--header", type=int, metavar="LINE", help="line of the column names; 0 for none")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--lr", type=float, default=DEFAULT_LR, help="learning rate below 1 (default: %(default)s)")
    add("--epochs", type=int, metavar="N", help="steps to take (default: until converged)")
    add("--seed", type=int, default=0, metavar="N", help="seed of the first weights (default: 0)")
    add("--log-every", type=int, metavar="N", help="print the loss and the line every N epochs")
    add("--plot", type=Path, metavar="FILE", help="save the data, fitted line and loss curve")
    add("--graph", type=Path, metavar="FILE", help="save the neuron's computation graph")
    add("--json", action="store_true", help="print the result as JSON")
    args = parser.parse_args(argv)

    if not args.lr > 0:
        fit.error(f"--lr must be a positive number, such as {DEFAULT_LR}")
    for name, least in ("header", 0), ("seed", 0), ("epochs", 1), ("log_every", 1):
        if (value := getattr(args, name)) is not None and value < least:
            fit.error(f"--{name.replace('_', '-')} must be at least {least}")
    if args.file is None and len(args.features or []) > 1 and os.path.isfile(args.features[-1]):
        args.file = Path(args.features.pop())  # As in `--features a b data.csv`.
    return args
