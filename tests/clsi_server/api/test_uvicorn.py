"""`api.protocol` and `api.app` override private methods of uvicorn, and rely on what those do.

When one of these tests fails, read what changed in uvicorn, adapt our code, and then record the new digest.
"""

import inspect
from hashlib import sha256

import pytest
from uvicorn import Server
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


@pytest.mark.parametrize(
    ("private", "digest"), [(HttpToolsProtocol, "94a148c66b4a82bb"), (Server.on_tick, "d9e7ab302991a9a0")]
)
def test_the_private_code_that_we_build_on_is_the_code_that_was_read(private, digest):
    assert sha256(inspect.getsource(private).encode()).hexdigest()[:16] == digest, __doc__
