"""The faults that a picture or a summary can mark, and what to try for each."""

from typing import NamedTuple

ADVICE = {
    "non-finite": "try checking the numbers at that index, or keeping them in the op's domain",
    "wrong gradient": "try the fix that the gradcheck report gives",
    "dead": "try a lower learning rate, zero biases or LeakyReLU",
    "saturated": "try smaller weights (nn.init.xavier_normal_), scaled inputs or a norm layer",
    "vanishing": "try nn.init.kaiming_normal_, a norm layer or skip connections",
    "exploding": "try smaller weights (nn.init.xavier_normal_) or clip_grad_norm_",
    "collapsed": "try nn.init.kaiming_normal_, BatchNorm or fewer layers",
    "symmetric": "try random initial weights (nn.init.kaiming_normal_)",
    "no gradient": "try random initial weights, and look for a product with 0 further on",
}


class Mark(NamedTuple):
    """A fault, which is a key of `ADVICE`, and its description. A semicolon starts a new line."""

    fault: str
    message: str

    @property
    def advice(self) -> str:
        return ADVICE[self.fault]
