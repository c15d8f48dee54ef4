import gzip
import json
import os
import pty
import subprocess
import sys

import pytest

from tests.calls import add, reindex
from tests.servers import CLSI, environment

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b[bold]\u202e"
DOCUMENTS = [
    {"id": "cat", "title": "Cats", "text": "Cats nap & purr <nearly> all day", "kind": "pet"},
    {"id": "dog", "title": "Dogs", "text": "Dogs bark at the television", "kind": "pet"},
    {"id": "tyre", "title": f"Tyres {HOSTILE}", "text": f"Winter tyres {HOSTILE} grip", "kind": HOSTILE},
]


@pytest.fixture(autouse=True)
def documents(client):
    client.post("/documents", json=DOCUMENTS).raise_for_status()


def on_a_terminal(server, collection, *arguments):
    ours, theirs = pty.openpty()
    command = [CLSI, *map(str, arguments), "--url", server.url, "--collection", collection]
    subprocess.run(command, stdout=theirs, stderr=theirs, env=environment(TERM="xterm"), check=True, timeout=60)
    shown = os.read(ours, 2**16).decode()
    os.close(ours)
    os.close(theirs)
    return shown


def test_search_prints_hits_for_people(clsi):
    lines = clsi("search", "purr", "--facets", "kind", "--mode", "keyword").stdout.splitlines()
    assert lines[0].startswith("  1. Cats  [cat]")
    assert lines[1].strip() == "Cats nap & purr <nearly> all day"
    assert lines[2] == "kind: pet (1)"
    assert lines[3].startswith("Showing 1 of 1 hit ")


def test_search_shows_the_text_and_not_fields_that_repeat_the_title(clsi, client):
    text = "The moon raises spring tides."
    add(client, {"anchor": "spring-tides", "headings": ["Sea", "Spring tides"], "title": "Spring tides", "text": text})

    assert clsi("search", "tides").stdout.splitlines()[1:-1] == [f"     {text}"]


def test_search_prints_the_services_answer_for_scripts(clsi):
    done = clsi("search", "--filter", "kind = pet", "--sort", "title:desc", "--param", "fields=title", "--json")
    assert [hit["document"] for hit in json.loads(done.stdout)["hits"]] == [{"title": "Dogs"}, {"title": "Cats"}]


def test_the_services_refusal_is_passed_on(clsi):
    assert "position 7" in clsi("search", "--filter", "kind =", status=1).stderr


@pytest.mark.parametrize("command", [["search"], ["search", "--json"], ["export"]], ids=" ".join)
def test_a_mistyped_field_is_remarked_on(clsi, command):
    assert "field 'kindé'. Did you mean 'kind'?" in clsi(*command, "--filter", "kindé = pet").stderr


@pytest.mark.parametrize("arguments", [["search", "tyres", "--facets", "kind"], ["search", "--json"], ["export"]])
def test_a_documents_text_cannot_command_the_terminal(server, collection, arguments):
    shown = on_a_terminal(server, collection, *arguments)
    assert "owned" in shown and "[bold]" in shown
    assert not any(command in shown for command in ["\x1b]", "\x07", "\x1b[2J", "\x9b", "\u202e"])


def test_import_shows_a_progress_bar_on_a_terminal(server, collection, tmp_path):
    (tmp_path / "[red]a.json").write_text('{"id": 1}')
    shown = on_a_terminal(server, collection, "import", tmp_path / "[red]a.json")
    assert "%" in shown and "[red]a.json" in shown


def test_export_writes_a_file_and_a_failed_one_leaves_it_whole(clsi, tmp_path):
    assert json.loads(clsi("export", "-o", "pets.ndjson.gz", "--filter", "kind = pet", "--json").stdout)["count"] == 2
    clsi("export", "-o", "pets.ndjson.gz", "--filter", "kind =", status=1)
    assert [
        json.loads(line) for line in gzip.decompress((tmp_path / "pets.ndjson.gz").read_bytes()).splitlines()
    ] == DOCUMENTS[:2]
    assert [path.name for path in tmp_path.iterdir()] == ["pets.ndjson.gz"]


def test_reindex_waits_until_status_shows_nothing_pending(clsi):
    assert json.loads(clsi("reindex", "--json").stdout)["status"] == "succeeded"
    assert json.loads(clsi("status", "--json").stdout)["pending"] == 0
    shown = clsi("status").stdout
    assert ["documents", "3"] in [line.split() for line in shown.splitlines()]
    assert "energy by rank" not in shown


def test_synonym_files_add_to_the_setting_and_take_effect(clsi, client, tmp_path):
    (tmp_path / "solr.txt").write_text("tv, television\n", encoding="utf-16")
    (tmp_path / "wn_s.pl").write_text("s(1,1,'dog',n,1,0).\ns(1,2,'hound',n,1,0).\n")
    clsi("synonyms", "solr.txt")
    clsi("synonyms", "wn_s.pl", "solr.txt")
    assert client.get("/settings").json()["synonyms"] == [["tv", "television"], ["dog", "hound"]]
    client.post("/admin/reindex", params={"wait": True})
    assert client.get("/search", params={"q": "tv", "mode": "keyword"}).json()["hits"][0]["id"] == "dog"
    clsi("synonyms", "wn_s.pl", "--replace")
    assert client.get("/settings").json()["synonyms"] == [["dog", "hound"]]


def test_evaluate_reads_beir_and_trec_alike_and_reports_what_is_unknown(clsi, client, tmp_path):
    client.post("/admin/reindex", params={"wait": True})
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels" / "test.tsv").write_text("query-id\tcorpus-id\tscore\n1\tcat\t1\n1\tlion\t0\n9\tdog\t1\n")
    (tmp_path / "queries.jsonl").write_text('{"_id": "1", "text": "purr"}\n{"_id": "2", "text": "unjudged"}\n')
    (tmp_path / "trec.qrels").write_text("1 0 cat 1\n1 0 lion 0\n9 0 dog 1\n")
    (tmp_path / "topics").write_text("<top>\n<num> Number: 001\n<title> purr\n</top>\n")

    beir, trec = clsi("evaluate", "."), clsi("evaluate", "--topics", "topics", "--qrels", "trec.qrels")

    header, *rows = [line.split() for line in beir.stdout.splitlines()]
    assert sorted(header[-3:]) == ["hybrid", "keyword", "semantic"]
    assert {row[0]: row[header.index("keyword") - len(header)] for row in rows}["ndcg@10"] == "1.0000"
    assert ": 9." in beir.stderr and ": lion." in beir.stderr
    assert (trec.stdout, trec.stderr) == (beir.stdout, beir.stderr)


def test_the_command_starts_without_the_heavy_libraries():
    heavy = "{'numpy', 'scipy', 'numba', 'pydantic', 'sqlalchemy', 'fastapi', 'openpyxl', 'pypdf', 'mcp'}"
    code = f"import atexit, sys; atexit.register(lambda: print({heavy} & set(sys.modules)))"
    code += "; from clsi_server.cli import main; main()"
    assert subprocess.check_output([sys.executable, "-c", code, "--help"], text=True).endswith("\nset()\n")


def test_search_shows_the_title_that_the_service_chose(clsi, client):
    questions = [{"id": n, "question": f"Why {n}?", "userName": "ann", "answer": "Because. " * n} for n in range(4, 20)]
    add(client, questions)
    reindex(client)

    assert clsi("search", "--filter", "id = 7").stdout.startswith("  1. Why 7?  [7]")
    assert clsi("search", "purr", "--mode", "keyword").stdout.startswith("  1. Cats  [cat]")
