"""Snippets and passages for the hits of one page."""
