"""Where PyTorch keeps `SummaryWriter`. Importing that from here says what to use instead."""

from typing import NoReturn


def __getattr__(name: str) -> NoReturn:
    # `from ... import` would replace the message of an AttributeError.
    raise (ImportError if name == "SummaryWriter" else AttributeError)(
        f"minigrad lacks utils.tensorboard.{name}. Install tensorboardX and import it from there, "
        "and pass it numbers and arrays: loss.item(), x.detach().numpy()."
    )
