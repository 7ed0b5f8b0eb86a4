"""Makes the fields of a particle visible to Python. See particle.pxd."""
