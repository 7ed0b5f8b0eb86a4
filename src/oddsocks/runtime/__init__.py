"""Runs blocks of work on any workers, and merges them as if they had run in order."""
