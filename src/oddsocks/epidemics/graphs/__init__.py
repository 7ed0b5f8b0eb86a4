"""Reads contact networks, in any of the forms that people hold them in."""
