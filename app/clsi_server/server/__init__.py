"""Starting `clsi serve`: the checks before it, its sockets, and the supervisor of its processes."""
