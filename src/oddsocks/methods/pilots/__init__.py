"""The first part of `smc` and `mcmc`, which finds the posterior. loop.py is the place to start."""
