"""The error for a name that PyTorch may have, and minigrad does not."""

from collections.abc import Callable
from typing import NoReturn


def lacks(owner: str, name: str, advice: str = "") -> AttributeError:
    """The error for `owner.name`."""
    advice = advice or (
        "Compose it from the names in docs/reference.md, write it as an autograd.Function, or "
        "move to PyTorch: the same code and weights work there."
    )
    return AttributeError(f"minigrad lacks {owner}.{name}. {advice}")


def missing_from(module: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`: write `__getattr__ = missing_from(__name__)`."""

    def __getattr__(name: str) -> NoReturn:
        raise lacks(module.removeprefix("minigrad."), name)

    return __getattr__


class Lacking:
    """Tensor methods that stay out. They are listed, as a `__getattr__` would slow every op."""

    __slots__ = ()


def _refusal(name: str) -> property:
    def refuse(self: object) -> NoReturn:
        raise lacks("Tensor", name)

    return property(refuse, doc="Not in minigrad.")


_NOT_ON_TENSORS = """
    angle argwhere as_strided bfloat16 cauchy_ cfloat char coalesce conj corrcoef cov cross data_ptr
    digamma exponential_ fill_diagonal_ get_device half imag index_copy index_copy_ index_put
    index_put_ kron kthvalue lgamma log_normal_ logcumsumexp masked_scatter masked_scatter_ mode
    nanmean nanmedian nansum quantile real refine_names rename renorm renorm_ resize resize_
    resize_as_ rot90 scatter_reduce scatter_reduce_ set_ share_memory_ stft storage storage_offset
    stride tensor_split to_dense to_sparse unfold unique_consecutive untyped_storage xlogy
"""
for _name in _NOT_ON_TENSORS.split():
    setattr(Lacking, _name, _refusal(_name))
