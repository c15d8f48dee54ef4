"""A snapshot gives topics, trees, a map, related terms and near-duplicates. Nothing here knows of SQL or HTTP."""
