"""Last step: collectors turn the match set into facets, an order and a page of hits."""
