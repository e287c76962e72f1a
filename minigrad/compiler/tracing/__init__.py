"""Run a function once, and note its ops, the state that it rests on, and its effects."""
