"""What a newcomer sees first: `make run`'s script, and the demo collection."""

import json
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.servers import environment, free_port

SCRIPT = Path(__file__).parents[2] / "examples" / "serve_demo.py"


@pytest.fixture(scope="module")
def suggested_url(tmp_path_factory):
    """The address in the `curl` that the script prints."""
    variables = environment(CLSI_DATA_DIR=tmp_path_factory.mktemp("demo"))
    command = [sys.executable, SCRIPT, str(free_port())]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as script:
        try:
            yield next(line for line in script.stdout if "curl" in line).split("'")[1]
        finally:
            script.send_signal(signal.SIGINT)
    assert script.returncode == 0


def hits(url, **parameters):
    answer = httpx.get(httpx.URL(url).copy_merge_params(parameters), trust_env=False).raise_for_status().json()
    return {hit["id"]: hit["document"] for hit in answer["hits"]}


def test_the_suggested_search_finds_the_named_note_first_and_its_synonym_too(suggested_url):
    found = list(hits(suggested_url))

    assert found[0] == "heart-attack"
    assert "myocardial-infarction" in found


@pytest.mark.parametrize(
    ("query", "relevant"),
    [("heart attack", "myocardial-infarction"), ("flu", "influenza"), ("mortgage", "borrowing-to-buy-a-home")],
)
def test_a_relevant_note_is_found_that_shares_no_word_with_the_query(suggested_url, query, relevant):
    found = hits(suggested_url, q=query, mode="semantic")

    assert not set(query.split()) & set(re.findall(r"\w+", json.dumps(found[relevant]).lower()))
    assert relevant not in hits(suggested_url, q=query, mode="keyword")


def test_a_port_in_use_is_refused_before_anything_is_sent_to_it():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = subprocess.run([sys.executable, SCRIPT, str(port)], capture_output=True, text=True, timeout=60)

    assert done.returncode == 1
    assert f"make run PORT={port + 1}" in done.stderr
