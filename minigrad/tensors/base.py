from minigrad.engine.forward import TensorBase as Base  # noqa: F401
