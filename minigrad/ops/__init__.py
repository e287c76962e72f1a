"""The primitives, a file per family. They run on arrays and tensors alike, and know only arrays."""
