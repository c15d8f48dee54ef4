"""The sockets that the API processes listen on."""

import ipaddress
import os
import socket
import sys

from clsi_server.errors import Misconfigured

_BACKLOG = 2048


def listen(host: str, port: int, count: int, *, loopback_only: bool) -> list[socket.socket]:
    """A listener for each process, all on one port.

    Linux spreads connections evenly over sockets with SO_REUSEPORT. macOS and the BSDs would give them all to one, so
    there the processes share a socket, and whichever is free takes the next connection.
    """
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError) as error:
        raise Misconfigured("invalid_host", f"--host {host!r} is not an address of this machine: {error}.") from None
    if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
        raise Misconfigured(
            "admin_key_required",
            f"--host {host} would let other machines read and change everything. "
            "Set CLSI_ADMIN_KEY to a long random secret, such as the output of `openssl rand -hex 32`.",
        )
    try:
        if sys.platform != "linux":
            with socket.create_server(address, family=family, backlog=_BACKLOG) as shared:
                return [shared.dup() for _ in range(count)]
        # With SO_REUSEPORT we would silently share the port of another `clsi serve`, so first ask without it.
        with socket.create_server(address, family=family) as probe:
            address = probe.getsockname()
        return [socket.create_server(address, family=family, backlog=_BACKLOG, reuse_port=True) for _ in range(count)]
    except OSError as error:
        raise Misconfigured(
            "cannot_listen",
            f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port or --host.",
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
