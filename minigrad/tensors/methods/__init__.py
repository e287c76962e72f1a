"""The methods of `Tensor`, a family in each file."""
