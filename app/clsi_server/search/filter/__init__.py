"""First step of a search: a filter becomes a mask over the snapshot's rows, which is the search's scope."""
