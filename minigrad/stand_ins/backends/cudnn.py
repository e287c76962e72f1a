"""cuDNN's settings, in a module because programs import it by name."""

from minigrad.stand_ins.settings import is_available as is_available

enabled = benchmark = deterministic = allow_tf32 = False
