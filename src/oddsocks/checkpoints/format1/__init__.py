"""Opens the checkpoints of release 0.1.0, which held a journal of stages in place of a state."""
