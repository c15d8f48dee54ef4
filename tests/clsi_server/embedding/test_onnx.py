"""A real model, from the hub and from a folder."""

import json
import shutil

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from pydantic import ValidationError

from clsi_server.config import Config
from clsi_server.embedding.embedder import Embedder
from clsi_server.embedding.texts import MOST_CHARACTERS, text_of
from clsi_server.service import collections
from clsi_server.service.jobs.embedding import BacklogEmbedder
from clsi_server.settings import Settings
from tests.servers import eventually

MODEL = "Xenova/all-MiniLM-L6-v2"
MANUAL = {
    "cancel": "Cancel a statement that takes too long with pg_cancel_backend",
    "backup": "Dump the database to a file every night",
    "shoes": "Running shoes, size 42",
    "car": "A red car with four doors",
    "name": "XQZ",
}


@pytest.fixture(scope="module")
def embedder():
    return Embedder(Config(embedder=MODEL))


def test_the_model_finds_by_meaning_and_finds_nothing_for_nonsense(open_host):
    host = open_host(embedder=MODEL)
    collections.change_settings(host, "c", {"embed": True})
    host.add([{"id": id, "text": text} for id, text in MANUAL.items()])
    BacklogEmbedder(host, host.embedder).round()
    eventually(lambda: not host.search("automobile").warnings)

    assert [hit.id for hit in host.search("automobile").hits] == ["car"]
    assert host.search("How do I abort a slow query?").hits[0].id == "cancel"
    for nonsense in "xqzvk", "zxqy wvut", "flibbertigork":
        assert host.search(nonsense, typos=False).total == 0


def test_a_vector_does_not_depend_on_the_texts_beside_it_and_covers_a_long_text(embedder):
    long = "Dump the database to a file every night. " * 30 + "Cats and kittens purr. " * 100
    together = embedder.documents(["red car", long, "blue sky", ""])
    assert np.array_equal(together[0], embedder.documents(["red car"])[0])
    assert not len(together[3])
    cats, files = embedder.documents(["cats", "database backup"])
    assert together[1] @ cats > together[1] @ files > 0.1


def test_a_folder_is_read_by_its_own_configuration_and_named_by_its_content(embedder, tmp_path):
    (expected,) = embedder.documents(["passage: red car"])
    source = snapshot_download(MODEL, allow_patterns=["tokenizer*.json", "onnx/model_quantized.onnx"])

    def copy(name, **files):
        shutil.copytree(source, tmp_path / name, ignore=shutil.ignore_patterns("model.onnx"))
        for path, content in files.items():
            (tmp_path / name / path).parent.mkdir(exist_ok=True)
            (tmp_path / name / path).write_text(json.dumps(content))
        return Embedder(Config(embedder=str(tmp_path / name)))

    prompted = copy("a", **{"config_sentence_transformers.json": {"prompts": {"passage": "passage: "}}})
    by_first = copy("b", **{"1_Pooling/config.json": {"pooling_mode_cls_token": True}})
    assert np.array_equal(prompted.documents(["red car"])[0], expected)
    assert by_first.documents(["passage: red car"])[0] @ expected < 0.9
    assert prompted.name == copy("c").name != MODEL


def test_an_embedder_that_is_no_folder_url_or_name_is_refused(tmp_path):
    with pytest.raises(ValidationError, match="no folder"):
        Config(embedder=str(tmp_path / "missing"))


def test_the_text_has_the_title_first_and_no_id_address_number_or_markup():
    document = {
        "id": "7",
        "body": "<p>Low  tide</p>",
        "url": "https://a.example/b",
        "n": 3,
        "title": "Sea",
        "t": ["a", "b"],
    }
    assert text_of(document, Settings()) == "Sea\nLow tide\na, b"
    assert text_of(document, Settings(searchable={"body": 1, "title": 0})) == "Low tide"
    assert len(text_of({"a": "x " * 9000, "b": "y"}, Settings())) <= MOST_CHARACTERS
