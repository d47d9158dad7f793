"""Text to document graph to class graphs to features. Compiled with numba; no I/O."""
