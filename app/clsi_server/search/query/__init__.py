"""Second step: query text becomes a query graph, which every later step reads."""
