"""SIR epidemics on contact networks."""
