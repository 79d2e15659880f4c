"""Captures what `torch.compile` made of a function, for the C++ checker to prove."""
