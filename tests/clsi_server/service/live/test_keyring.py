import pytest

from clsi_server.errors import Unauthenticated
from clsi_server.service import keys
from tests.servers import eventually


def test_a_revocation_reaches_this_host_at_once_and_another_by_its_poll(open_host, database_url):
    admin, neighbour, remote = (open_host(folder, database_url=database_url) for folder in ("here", "here", "there"))
    doomed, kept = keys.create(admin, "search", ["c"], "tenant = 1"), keys.create(admin, "write")
    for host in (neighbour, remote):
        assert host.keyring.current(doomed.key) is None
        assert host.keyring.find(doomed.key) == host.keyring.current(doomed.key) == keys.listing(admin).keys[0]

    keys.revoke(admin, doomed.id)

    assert neighbour.keyring.current(doomed.key) is None
    eventually(lambda: remote.keyring.current(doomed.key) is None)
    for host in (neighbour, remote):
        assert host.keyring.find(kept.key).role == "write"
        with pytest.raises(Unauthenticated):
            host.keyring.find(doomed.key)
