"""The methods that the paper compares, its own among them, behind one interface."""

from clsi.baselines.methods import METHODS, approximate

__all__ = ["METHODS", "approximate"]
