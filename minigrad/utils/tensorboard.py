"""Where PyTorch keeps `SummaryWriter`. Importing that from here says what to use instead."""

from minigrad.exports import export

export(__name__, "Import it from tensorboardX, and pass it loss.item() or x.detach().numpy().")
