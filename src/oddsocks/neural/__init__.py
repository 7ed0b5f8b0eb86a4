"""Networks, their training and their compiled evaluation. Only the GRUs train in PyTorch."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
