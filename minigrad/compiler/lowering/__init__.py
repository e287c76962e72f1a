"""Spell the ops of a trace in the few primitives that the emitter knows."""
