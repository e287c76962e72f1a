"""Weights and checkpoints on disk, as safetensors: arrays and JSON, with no code to run.

docs/checkpoints.md describes the two formats. A change to either is a new format.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import safetensors.numpy

from minigrad.ops.op import Array
from minigrad.state.frames import warn
from minigrad.tensors import Parameter, Tensor, as_tensor, tensor
from minigrad.tensors.devices import check_device
from minigrad.tensors.memory.drift import DRIFTED, has_drifted
from minigrad.trees import leaves
from minigrad.utils.files import write_whole

File: TypeAlias = str | os.PathLike[str] | BinaryIO

ORDER, FORMAT, TREE = "minigrad.order", "minigrad.format", "minigrad.tree"
"""The metadata entries: format 1 has the first, and format 2 the others."""

_RESERVED = "__metadata__"  # by safetensors

MAX_DEPTH = 100
"""How many dicts, lists and tuples may lie around a value. Python's recursion limit is near."""


_TOO_DEEP = f"a checkpoint may nest at most {MAX_DEPTH} levels of dicts, lists and tuples"


def save(obj: Any, f: File) -> None:
    """Write a tensor, or nested dicts, lists and tuples of tensors and plain values.

    `f` is a path or a binary file. An old file at the path stays whole until the new one is.
    """
    arrays: dict[str, Array] = {}
    if isinstance(obj, Mapping) and all(
        isinstance(name, str) and name != _RESERVED and isinstance(x, Tensor | np.ndarray)
        for name, x in obj.items()
    ):
        arrays = {name: as_tensor(x)._read() for name, x in obj.items()}
        metadata = {ORDER: json.dumps(list(arrays))}
    else:
        metadata = {FORMAT: "2", TREE: json.dumps(_encode(obj, (), arrays))}
    # safetensors writes an array's memory as it lies, so it must lie in order.
    arrays = {name: np.asarray(x, order="C") for name, x in arrays.items()}
    data = safetensors.numpy.save(arrays, metadata)
    if int.from_bytes(data[:8], "little") > 100_000_000:  # safetensors would not read it back
        raise ValueError("the plain values take over 100 MB: turn long lists into tensors")
    if isinstance(f, str | os.PathLike):
        write_whole(f, data)
    elif hasattr(f, "write"):
        f.write(data)
        f.flush()
    else:
        raise TypeError("save takes the object first, and then a path or an open binary file")
    if has_drifted(leaves(obj)):  # an error would lose the present weights as well
        warn(f"the latest weights were saved: {DRIFTED}")


def _encode(x: Any, place: tuple[Any, ...], arrays: dict[str, Array]) -> Any:
    """`x` as JSON. Its tensors and arrays go into `arrays`, named by their places."""
    if len(place) > MAX_DEPTH:
        raise ValueError(f"{_TOO_DEEP}. Flatten it, and check that it does not contain itself.")
    if isinstance(x, np.generic):
        x = x.item()
    if x is None or isinstance(x, int | float | str):
        return x
    if isinstance(x, list | tuple):
        items = [_encode(item, (*place, i), arrays) for i, item in enumerate(x)]
        return items if isinstance(x, list) else {"tuple": items}
    if isinstance(x, Mapping):
        pairs = [[_encode(y, (*place, key), arrays) for y in (key, x[key])] for key in x]
        return {"dict": pairs}
    name = ".".join(map(str, place)) or "value"
    while name in arrays or name == _RESERVED:
        name += "'"
    if isinstance(x, Tensor):
        arrays[name], kind = x._read(), "parameter" if isinstance(x, Parameter) else "tensor"
        return {kind: name, "requires_grad": x.requires_grad and x.is_leaf}
    if type(x) in (np.ndarray, np.memmap) and x.dtype.kind in "fiub":
        arrays[name] = x
        return {"array": name}
    where = f" at {''.join(f'[{key!r}]' for key in place)}" if place else ""
    raise TypeError(
        f"save cannot store the {type(x).__name__}{where}, as it never pickles. It takes tensors, "
        "numbers, text and None, in dicts, lists and tuples. Pass a model's or an optimiser's "
        "state_dict(), and vars(x) for an object of settings."
    )


def _decode(x: Any, arrays: dict[str, Array]) -> Any:
    match x:
        case list():
            return [_decode(item, arrays) for item in x]
        case {"tuple": list(items)}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(list(pair), arrays) for pair in pairs)
        case {"array": name}:
            return arrays[name].copy()
        case {"tensor": name}:
            return tensor(arrays[name], requires_grad=x["requires_grad"])
        case {"parameter": name}:
            return Parameter(tensor(arrays[name]), x["requires_grad"])
        case dict():
            raise ValueError(f"unknown entry {x}")
    return x


def load(f: File, map_location: Any = None, *, weights_only: bool | None = None) -> Any:
    """Read what `save` or another safetensors writer made, from a path or a binary file.

    It never unpickles, whatever `weights_only` says. `map_location` can name only the CPU.
    """
    if not callable(map_location):
        for device in map_location.values() if isinstance(map_location, dict) else [map_location]:
            check_device(device)
    data = Path(f).read_bytes() if isinstance(f, str | os.PathLike) else f.read()
    source = f if isinstance(f, str | os.PathLike) else getattr(f, "name", "this file")
    arrays = None
    try:
        arrays = safetensors.numpy.load(data)
        # `safe_open` would give the metadata, but unclear errors for bfloat16 or a folder.
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        metadata = header.get(_RESERVED) or {}
        if FORMAT not in metadata:
            names = dict.fromkeys([*json.loads(metadata.get(ORDER, "[]")), *sorted(arrays)])
            return {name: tensor(arrays[name]) for name in names if name in arrays}
        if metadata[FORMAT] == "2":
            return _decode(json.loads(metadata[TREE]), arrays)
    except RecursionError:  # Short of that, a deeper file of an earlier release still opens.
        raise ValueError(f"{source} cannot be loaded: {_TOO_DEEP}") from None
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
        if arrays is None and isinstance(error, KeyError):
            raise ValueError(f"{source} holds the type {error}: save it as float32") from None
        raise ValueError(
            f"{source} is truncated, damaged or not a safetensors file ({error}). Save it again; "
            "from PyTorch use safetensors.torch.save_file, since torch.save writes a pickle."
        ) from None
    raise ValueError(f"{source} is in format {metadata[FORMAT]}: upgrade minigrad to read it")
