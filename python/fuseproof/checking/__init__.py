"""`fuseproof.check`: differential testing of the user's own function, compiled against eager."""
