"""What the targets that take functional forms have in common: the lowering to arrays, the worker and the script."""
