"""Reads what Inductor made, through its private classes, and runs its loops without a C++ compiler."""
