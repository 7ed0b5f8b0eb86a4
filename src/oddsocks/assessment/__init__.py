"""Checks on fits: which model, and whether its intervals can be trusted."""
