"""Ranking quality on judged collections, beside other engines."""
