"""From a user's PyTorch code to a `.fuse` case."""
