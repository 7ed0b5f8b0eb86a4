"""From summaries to a distance, and the tolerance on it."""
