"""JAX programs of the kinds that people run, for the proof of their buffer assignments."""
