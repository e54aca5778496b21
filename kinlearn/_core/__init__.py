"""Pairs, validation, images and families: what every other module stands on."""
