"""The compiled core. It knows no model; each .pxd file is the contract of its module."""

from oddsocks.core.vector.instructions import prefer_widest_build

prefer_widest_build(__path__)
