"""`python -m clsi_server` is the `clsi` command."""

from clsi_server.cli import main

if __name__ == "__main__":
    main()
