"""The HTTP search service around the numeric core, `clsi`."""
