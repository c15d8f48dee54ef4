"""A process's open collections, and how they catch up with the database."""
