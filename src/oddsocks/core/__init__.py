"""The compiled core. It knows no model; each .pxd file is the contract of its module."""
