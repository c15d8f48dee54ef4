"""Background jobs: when they are queued, how a worker runs one, and what each kind does."""
