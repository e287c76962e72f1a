"""Weights on disk, as safetensors: named arrays, with no code to run."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from minigrad.tensors.core import Tensor, as_tensor
from minigrad.tensors.creation import tensor
from minigrad.utils.files import write_whole

ORDER = "minigrad.order"
"""The metadata entry that lists the names as they were given, since safetensors sorts them."""


def save(state_dict: Mapping[str, Any], path: str | os.PathLike[str]) -> None:
    """Write named tensors to a file. An old file stays whole until the new one is."""
    if not isinstance(state_dict, Mapping) or not all(
        isinstance(name, str) and isinstance(value, Tensor | np.ndarray | np.generic)
        for name, value in state_dict.items()
    ):
        raise TypeError(
            "save takes a flat dict of tensors by name, such as model.state_dict(). "
            "For a checkpoint, pickle the model and its optimiser together."
        )
    if "__metadata__" in state_dict:
        raise ValueError("safetensors reserves the name '__metadata__': rename that tensor")
    # safetensors writes an array's memory as it lies, so it must lie in order.
    arrays = {name: np.asarray(as_tensor(x)._read(), order="C") for name, x in state_dict.items()}
    write_whole(path, safetensors.numpy.save(arrays, {ORDER: json.dumps(list(arrays))}))


def load(path: str | os.PathLike[str], *, weights_only: bool = True) -> dict[str, Tensor]:
    """Read named tensors from a file that `save` or another safetensors writer made."""
    if not weights_only:
        raise TypeError("load reads weights only, and never unpickles: drop weights_only=False")
    data = Path(path).read_bytes()
    try:
        arrays = safetensors.numpy.load(data)
        # `safe_open` would give the metadata, but unclear errors for bfloat16 or a folder.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        order = json.loads((header.get("__metadata__") or {}).get(ORDER, "[]"))
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(
            f"{path} is truncated, damaged or not a safetensors file ({error}). Save it again; "
            "from PyTorch use safetensors.torch.save_file, since torch.save writes a pickle."
        ) from None
    except KeyError as error:
        raise ValueError(f"{path} holds the type {error}: save it as float32 instead") from None
    names = dict.fromkeys([*order, *sorted(arrays)])
    return {name: tensor(arrays[name]) for name in names if name in arrays}
