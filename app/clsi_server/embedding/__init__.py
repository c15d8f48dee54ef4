"""Texts to a neural model's vectors."""
