"""Writes a case as the PyTorch code that a person would write. Nothing here imports torch."""
