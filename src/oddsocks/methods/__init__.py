"""The sampling methods, one a file, as sequences of stages on the core's two loops."""
