"""Index files that were saved under other releases of the libraries that turn text into terms."""

import importlib
import unicodedata
from importlib import metadata

import pytest
from bm25s import stopwords

from clsi_server.index import files
from clsi_server.text import languages, stemming, stop_lists
from tests.hosts import notes


@pytest.fixture
def release(monkeypatch):
    """Within `with release() as patch`, a test patches a library and calls `start_again`."""
    yield monkeypatch.context
    start_again()


def start_again():
    """Have the modules read their libraries anew, as a new process would."""
    importlib.reload(files)
    importlib.reload(stop_lists)
    languages.stop_words_of.cache_clear()


@pytest.mark.parametrize("rebuilt", [True, False], ids=["generation", "tail"])
def test_another_stop_word_in_the_library_loses_no_hit(open_host, release, rebuilt):
    before = open_host()
    before.add(notes(600))
    if rebuilt:
        before.rebuild()
    expected = before.search("heart", mode="keyword", typos=False).total
    assert expected and before.files("*.generation" if rebuilt else "*.segment")

    with release() as patch:
        patch.setattr(stopwords, "STOPWORDS_EN_PLUS", (*stopwords.STOPWORDS_EN_PLUS, "heart"))
        start_again()

        assert open_host().search("heart", mode="keyword", typos=False).total == expected


def another_stemmer(patch):
    patch.setattr(metadata, "version", lambda _: "99.0")
    patch.setattr(stemming, "stemmer_of", lambda _: None)


def another_unicode(patch):
    patch.setattr(unicodedata, "unidata_version", "99.0.0")
    patch.setattr("clsi_server.index.sort_keys.normalize", lambda _, text: text)
    patch.setattr("clsi_server.search.filter.parser._LONGEST_KEPT", 0)  # filters read by these rules must not be kept


@pytest.mark.parametrize("change", [another_stemmer, another_unicode])
@pytest.mark.parametrize("rebuilt", [True, False], ids=["generation", "tail"])
def test_files_made_with_other_rules_are_made_again_and_no_hit_is_lost(open_host, release, rebuilt, change):
    request = {"q": "artery", "filter": 'city = "Malmö"', "mode": "keyword", "typos": False}
    before = open_host()
    before.add(notes(600, city="Malmö"))
    if rebuilt:
        before.rebuild()
    expected = before.search(**request).total
    assert expected and before.files("*.generation" if rebuilt else "*.segment")

    with release() as patch:
        change(patch)
        start_again()
        after = open_host()

        assert after.search(**request).total == expected
        after.rebuild()
        rebuilt_host = open_host()
        assert rebuilt_host.search(**request).total == expected
        assert rebuilt_host.ranking()
