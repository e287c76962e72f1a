"""Programs import PyTorch's exporter without using it. Using it says that minigrad lacks it."""

from minigrad import exports

exports.export(__name__)
