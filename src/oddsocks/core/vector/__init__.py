"""What loops over the columns of a batch need, so that compilers turn them into vector code."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
