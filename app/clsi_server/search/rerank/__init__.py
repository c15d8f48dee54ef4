"""Fourth step: the best candidates are read in full, and scored again from more features."""
