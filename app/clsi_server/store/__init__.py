"""The database, from which all else is derived: collections, documents, jobs and keys, on SQLite or Postgres.

Each module's functions take a connection from `Database.reading()` or `Database.writing()`, so that the caller
decides what one transaction holds.
"""
