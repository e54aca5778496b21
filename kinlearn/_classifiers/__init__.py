"""Estimators that score a pair of faces."""
