"""Amortised inference: networks, trained once, that give the posterior of any observation."""
