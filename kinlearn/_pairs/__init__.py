"""Pairs, the forms of X and y, families and negatives."""
