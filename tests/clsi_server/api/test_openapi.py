"""Requests made up from the OpenAPI document, valid and not, get no 500 and no answer that it does not describe."""

import re
import subprocess
from pathlib import Path

from tests.calls import add, reindex, search
from tests.indexes import topical_documents
from tests.operations import operations
from tests.servers import CLSI

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# A min_revision that never comes would only make the run wait.
PINNED = """
[parameters]
"path.name" = "scratch"
"body.with" = "scratch-too"
"query.min_revision" = 0
"body.min_revision" = 0
"""


def chosen(root):
    """Each collection's route once: one that reads on `default`, which has documents, one that changes on `scratch`."""
    described = {operation["operationId"]: (method, operation) for method, _, operation in operations(root)}
    for name, (method, operation) in described.items():
        changes = method != "GET" and operation["x-role"] in ("write", "admin")
        if f"{name}_in_collection" in described:
            yield f"{name}_in_collection" if changes else name
        elif not name.endswith("_in_collection"):
            yield name


def test_made_up_requests_get_only_the_documented_answers(keyed_server, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(PINNED)
    command = [Path(CLSI).with_name("schemathesis"), "run", f"{keyed_server.url}/openapi.json", "--checks", CHECKS]
    command += ["--header", f"Authorization: Bearer {keyed_server.key}", "--phases", "examples,fuzzing"]
    command += ["--max-examples", "15", "--seed", "0", "--generation-database", "none", "--no-color"]
    with keyed_server.client() as root:
        add(root, [{"id": name, "n": len(name), **fields} for name, fields in topical_documents(60).items()])
        reindex(root)
        command += [f"--include-operation-id={name}" for name in chosen(root)]

        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

        assert done.returncode == 0, done.stdout[-10_000:] + done.stderr
        assert "Authentication failed" not in done.stdout
        assert search(root)["total"] >= 60


def test_no_schema_is_a_bare_boolean_which_client_generators_refuse(root):
    def booleans(node, path):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if isinstance(value, dict | list):
                yield from booleans(value, f"{path}/{key}")
            elif isinstance(value, bool) and (key == "items" or path.endswith(("/properties", "Of", "/prefixItems"))):
                yield f"{path}/{key}"

    assert list(booleans(root.get("/openapi.json").json(), "")) == []


def test_every_reference_names_a_schema_of_the_document(root):
    document = root.get("/openapi.json")
    schemas = {f"#/components/schemas/{name}" for name in document.json()["components"]["schemas"]}

    assert set(re.findall(r'"\$ref": ?"([^"]+)"', document.text)) - schemas == set()
