"""`minigrad fit`: read a table, train one neuron, report."""

from minigrad.cli.command import main as main
