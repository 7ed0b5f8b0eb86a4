"""Recurrent networks: training in PyTorch, and compiled evaluation of what was trained."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
