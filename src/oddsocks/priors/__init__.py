"""From SciPy distributions to the core's latent space."""
