"""Networks that learn a density from simulations, and need no PyTorch to train."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
