"""The models, each behind the core's contract."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
