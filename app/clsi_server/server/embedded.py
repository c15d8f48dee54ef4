"""The process behind `Client.embedded`. Its arguments are a listening Unix socket's descriptor, and the owner's pid."""

import socket
import sys
from contextlib import suppress
from pathlib import Path

from clsi_server.errors import ServiceError
from clsi_server.server.startup import configure, prepare
from clsi_server.server.supervisor import supervise


def main(descriptor: int, owner: int) -> None:
    listener = socket.socket(fileno=descriptor)
    path = Path(listener.getsockname())
    try:
        config = configure()
        supervise(prepare(config, [listener], with_worker=True), config.log_level, owner)
    except ServiceError as error:
        print(error, file=sys.stderr)  # before the socket closes, which is when the owner reads the log
        sys.exit(1)
    finally:
        with suppress(OSError):  # An owner that was killed cannot do this.
            path.unlink()
            path.parent.rmdir()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
