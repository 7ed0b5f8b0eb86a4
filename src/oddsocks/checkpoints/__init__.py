"""A method's state on disk."""
