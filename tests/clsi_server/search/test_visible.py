"""What the query graph adds to a query comes only from the documents that the caller may see."""

import numpy as np
import pytest

from clsi_server.search import search, suggest
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of

SETTINGS = {"language": "english", "searchable": {"title": 2.0, "text": 1.0}}
OWN = {
    "shirt": {"title": "Blue shirt", "text": "cotton, to wash by hand"},
    "soap": {"title": "Soap", "text": "for a dish or a glass"},
    "cream": {"title": "Cream", "text": "keep it on ice"},
    "rm": {"title": "Removing", "text": "rm takes a file"},
    "radio": {"title": "Radio", "text": "the rm rf meter, up to 750"},
    "walks": {"title": "Cotswold walks", "text": "hills"},
    "bed": {"title": "Baby cot", "text": "a cot"},
    "sale": {"title": "Blue shirts sale", "text": "blue shirts"},
    "tales": {"title": "Winter tales of the north", "text": "stories"},
    "winter": {"title": "Coats", "text": "winter tales, winter tales and more winter tales"},
    "merger": {"title": "Notes", "text": "a merger of two painters"},
}
# The query, and a document that changes how it is read.
CASES = {
    "completion": ({"q": "acqui", "prefix": True}, {"text": "acquisition"}),
    "completion by another form": ({"q": "washi", "prefix": True}, {"text": "washing"}),
    "completion of an earlier word": ({"q": "acqui merger", "prefix": True}, {"text": "acquisition merger"}),
    "join": ({"q": "dish washer"}, {"text": "dishwasher"}),
    "join of a letter": ({"q": "t shirt"}, {"text": "tshirt"}),
    "split": ({"q": "icecream"}, {"text": "ice cream"}),
    "split in three": ({"q": "bluecottonshirt"}, {"text": "blue cotton shirt"}),
    "compound": ({"q": "berry"}, {"text": "cloudberry"}),
    "code": ({"q": "rm-750"}, {"text": "rm-750"}),
    "equal title": ({"q": "winter tales"}, {"title": "Winter tales"}),
    "title that begins alike": ({"q": "winter ta", "prefix": True}, {"title": "Winter tables"}),
    "title that alone begins so": ({"q": "cot", "prefix": True}, {"title": "Cottages"}),
    "join that suggests a slip": ({"q": "blue shirts"}, {"text": "blueshirts"}),
    "code in pieces": ({"q": "rm-750"}, {"text": "rm 750"}),
    "title with a slip": ({"q": "bleu shirt"}, {"title": "Bleu shirts"}),
    "title in the query": ({"q": "soap glass cotton"}, {"title": "Glass cotton"}),
    "correction": ({"q": "acquisiton"}, {"text": "acquisition"}),
    "correction of an unfinished word": ({"q": "acqiusi", "prefix": True}, {"text": "acquisition"}),
    "word that needs no correction": ({"q": "printers"}, {"text": "printers"}),
    "words that need no correction": ({"q": "merger two printers"}, {"text": "merger two printers"}),
    "correction by the other words": ({"q": "cotton shirk"}, {"text": "cotton shark"}),
    "correction of a known word": ({"q": "glass cream"}, {"text": "glass creak"}),
    "minus as text": ({"q": "rm -rf"}, {"text": "rm -rf"}),
}


def seen(snapshot, request, visible=None):
    """All but the scores, which rest on statistics of the whole collection."""
    answer = search(snapshot, SearchRequest(**request, highlight=True, semantic_weight=0), Settings(), visible=visible)
    hits = [(hit.id, hit.highlights) for hit in answer.hits]
    return hits, answer.total, answer.corrections, answer.warnings, suggest(snapshot, request["q"], 10, visible)


@pytest.mark.parametrize("in_tail", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_hidden_document_changes_nothing_that_it_would_change_if_visible(case, in_tail):
    request, secret = CASES[case]
    writes = [OWN, {"secret": secret}] if in_tail else [OWN | {"secret": secret}]
    alone, among = snapshot_of(OWN, **SETTINGS), snapshot_of(*writes, **SETTINGS)
    visible = np.arange(among.size) != among.row_of("secret")

    for options in {}, {"mode": "keyword"}, {"match": "all"}, {"match": "any"}:
        assert seen(among, request | options, visible) == seen(alone, request | options), options
    assert "secret" in dict(seen(among, request)[0])


@pytest.mark.parametrize("common", ["desert", "cake"])
def test_hidden_documents_do_not_choose_which_word_is_doubted(common):
    own = {str(n): {"text": text} for n, text in enumerate(["dessert cake", "desert cave", "desert"])}
    among = snapshot_of(own | {f"secret{n}": {"text": common} for n in range(5)}, **SETTINGS)
    visible = np.array([among.id(row) in own for row in range(among.size)])

    answer = search(among, SearchRequest(q="desert cake"), Settings(), visible=visible)

    assert answer.corrections == {"cake": "cave"}
