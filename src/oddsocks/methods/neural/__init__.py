"""Neural inference: networks that are trained in rounds, and their posterior."""
