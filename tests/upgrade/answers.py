"""The questions that are put both to the release that wrote a fixture and to the code under test."""

from tests.calls import found, ok

AWKWARD = '{"id": "a/é", "z": 1.10, "big": 123456789012345678901234567890, "nul": "\\u0000", "line": "\u2028"}'.encode()

SEARCHES = [
    ("notes", "gasoline", ""),
    ("notes", "walrus", ""),
    ("notes", "own2x", ""),
    ("notes", "heart", "team = b"),
    ("shop", "lampe", ""),
    ("shop", "", "price < 2 AND zip = '00123' AND sold >= 2024-01-01"),
    ("emptied", "heart", ""),
]


def stored(server):
    """All that a backup holds: the keys, and each collection's documents, settings, column types and revision."""
    with server.client() as root:
        answers = {"keys": ok(root.get("/admin/keys"))["keys"], "collections": {}}
        names = [each["name"] for each in ok(root.get("/collections"))["collections"]]
    for name in names:
        with server.client(name) as client:
            stats = ok(client.get("/stats"))
            answers["collections"][name] = {
                "export": client.get("/export").raise_for_status().content.decode(),
                "settings": ok(client.get("/settings")),
                "column_types": stats["column_types"],
                "revision": stats["revision"],
            }
    return answers


def searches(server):
    """The ids that each keyword search matches. Their order is left out, since a later release may rank better."""
    matches = []
    for name, q, filter in SEARCHES:
        with server.client(name) as client:
            matches.append(sorted(found(client, q, filter=filter, mode="keyword", typos=False, limit=100)))
    return matches
