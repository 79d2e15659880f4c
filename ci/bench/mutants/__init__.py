"""Mechanical mutants of our compiler, for ci/bench/mutation_score.py."""
