"""Measuring and tuning the ranking against relevance judgments."""
