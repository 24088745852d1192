"""Calling compiled code from JAX: `lamina.jax.jit`, and exported functions."""
