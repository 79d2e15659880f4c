"""JAX and its compiler, XLA: the worker of `--target jax`, and `fuseproof.verify` for jitted functions."""
