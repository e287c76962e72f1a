"""`Tensor`: its methods, its creation, its views and writes, and the guards on them."""
