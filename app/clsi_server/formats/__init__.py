"""Uploaded bytes to documents."""
