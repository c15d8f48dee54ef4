"""Requests made up from the OpenAPI document, valid and not, get no 500 and no answer that it does not describe."""

import subprocess
from pathlib import Path

from tests.calls import add, reindex
from tests.indexes import topical_documents
from tests.servers import CLSI

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_made_up_requests_get_only_the_documented_answers(start_server, tmp_path):
    server = start_server(CLSI_SLOW_SEARCHES=16)
    with server.client() as client:
        add(client, [{"id": name, "n": len(name), **fields} for name, fields in topical_documents(60).items()])
        reindex(client)
    # A min_revision that never comes only makes the run wait.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"query.min_revision" = 0\n"body.min_revision" = 0\n')
    command = [Path(CLSI).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--checks", CHECKS]
    # The routes under a collection's prefix are the same functions as those without.
    command += ["--exclude-operation-id-regex", "_in_collection$", "--phases", "examples,fuzzing"]
    command += ["--max-examples", "15", "--seed", "0", "--generation-database", "none", "--no-color"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout[-10_000:] + done.stderr
    assert server.events("request failed") == []
