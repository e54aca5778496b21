"""Numerical routines on plain arrays, which know nothing of scikit-learn."""
