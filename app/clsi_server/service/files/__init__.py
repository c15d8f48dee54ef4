"""Generations and segments as files, in the data folder and in the object store."""
