"""`fuseproof watch` and `pytest --fuseproof`: checks of the functions that a program gives to `torch.compile`."""
