"""Runs the retrievers and the reranker for one mode, and gives the match set with its scores."""
