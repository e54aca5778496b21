"""Galleries, triples and persons, on any fitted pair classifier."""
