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


def test_the_suggested_search_finds_the_named_note_then_its_synonym_and_nothing_else_but_health(suggested_url):
    found = hits(suggested_url, limit=100)

    assert list(found)[:2] == ["heart-attack", "myocardial-infarction"]
    assert {note["subject"] for note in found.values()} == {"health"}


@pytest.mark.parametrize(
    ("query", "first", "also"),
    [
        ("high blood pressure", "high-blood-pressure", "hypertension"),
        ("hypertension", "hypertension", "high-blood-pressure"),
        ("sore throat", "colds", "the-flu"),
        ("flat tire", "changing-a-wheel", "worn-brakes"),
        ("automobile", "automobile-maintenance", "servicing-a-car"),
        ("electric car range", "electric-cars", "charging-on-a-journey"),
        ("how do I bake bread", "baking-bread", "a-sourdough-loaf"),
        ("soup", "lentil-soup", "vegetable-broth"),
        ("black hole", "black-holes", "the-event-horizon"),
        ("retirement", "saving-for-retirement", "pensions"),
        ("when to prune roses", "pruning-roses", "trimming-shrubs"),
        ("compost", "making-compost", "humus-and-manure"),
    ],
)
def test_a_natural_query_finds_its_note_and_others_of_that_subject_alone(suggested_url, query, first, also):
    found = hits(suggested_url, q=query, limit=100)

    assert next(iter(found)) == first
    assert also in found
    assert {note["subject"] for note in found.values()} == {found[first]["subject"]}


@pytest.mark.parametrize(
    ("query", "relevant"),
    [("heart attack", "myocardial-infarction"), ("flu", "influenza"), ("mortgage", "borrowing-to-buy-a-home")],
)
def test_a_relevant_note_is_found_that_shares_no_word_with_the_query(suggested_url, query, relevant):
    found = hits(suggested_url, q=query)

    assert not set(query.split()) & set(re.findall(r"\w+", json.dumps(found[relevant]).lower()))
    assert relevant not in hits(suggested_url, q=query, mode="keyword")


def test_a_port_in_use_is_refused_before_anything_is_sent_to_it():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = subprocess.run([sys.executable, SCRIPT, str(port)], capture_output=True, text=True, timeout=60)

    assert done.returncode == 1
    assert f"make run PORT={port + 1}" in done.stderr
