"""TensorFlow for the tutorials. `tf` is the 1.15 module itself, or 2.15's compat.v1."""

from .runtime.loading import tf

__all__ = ["tf"]
