"""NumPy, with arrays that can be built and filled in under a transform."""

from numpy import *  # type: ignore[assignment, unused-ignore]  # noqa: F403

from minigrad.numpy import linalg as linalg  # type: ignore[no-redef, unused-ignore]
from minigrad.numpy import random as random  # type: ignore[no-redef, unused-ignore]
