"""The models, each behind the core's contract."""
