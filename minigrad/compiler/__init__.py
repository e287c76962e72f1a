"""Make a function fast: trace it, guard what the trace rested on, and emit native loops."""

from minigrad.compiler.function import compile as compile
