"""Data as users hold it, and its distance from the observation."""
