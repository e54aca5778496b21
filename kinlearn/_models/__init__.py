"""Recipes and model files."""
