"""Runs the core's two loops in blocks, on any workers, and merges what they record."""
