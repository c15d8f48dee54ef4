import html
import random
import re

import pytest

from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import snapshot_of

FILLER = "Nothing of note happened on that grey and quiet day. "


def first_hit(client, documents, q, settings=None, **options):
    if settings:
        client.patch("/settings", json=settings).raise_for_status()
        client.post("/admin/reindex", params={"wait": True}).raise_for_status()
    client.post("/documents", json=documents).raise_for_status()
    return client.post("/search", json={"q": q, **options}).raise_for_status().json()["hits"][0]


@pytest.mark.parametrize(
    ("q", "expected"),
    [
        ("run", "She was <mark>running</mark>; he <mark>runs</mark>."),
        ("cafe", "Le <mark>CAFÉ</mark>, le <mark>cafe\u0301</mark>"),
        ("word", "İİİ ﬁﬁ 😀👍🏽 ß <mark>word</mark> after"),
        ("istanbul final", "<mark>İstanbul</mark> <mark>ﬁnal</mark> 😀"),
        ("東京", "私は<mark>東京</mark>と京都に住む"),
        ("猫", "我的<mark>猫</mark>在睡觉"),
        ("ภาษา", "เรียน<mark>ภาษา</mark>ไทย"),
        ("हिन्दी", "यह <mark>हिन्दी</mark> है"),
        ("AB1234", "Part <mark>AB-1234</mark>, not AB-9"),
        ("c++", "C, C# and <mark>C++</mark>"),
        ("nmber", "A prime <mark>number</mark>"),
        ("the cat", "The <mark>cat</mark> and the dog"),
        ("the who", "<mark>The</mark> <mark>Who</mark> played"),
        ('"bank of england"', "Of the <mark>Bank of England</mark> of old"),
        ('"to be or not"', "<mark>To be, or not</mark> to go"),
        ("cat -bird", "A <mark>cat</mark>"),
        ("alert", "&lt;script&gt;<mark>alert</mark>(&quot;&amp;&#x27;)&lt;mark&gt;"),
    ],
)
def test_marks_sit_on_the_matching_characters_and_all_else_is_escaped(client, q, expected):
    text = html.unescape(re.sub("</?mark>", "", expected))

    assert first_hit(client, [{"text": text}], q, highlight=True)["highlights"] == {"text": expected}


def test_a_script_is_not_searched_and_never_reaches_a_snippet_as_markup(client):
    documents = [{"text": '<script>alert("x")</script><img src=x onerror=alert(1)>An alert <b>cat</b> <x-y>'}]

    hit = first_hit(client, documents, "alert", highlight=True)

    assert hit["highlights"] == {"text": "An <mark>alert</mark> cat &lt;x-y&gt;"}
    assert client.get("/search", params={"q": "onerror"}).json()["total"] == 0


def test_control_characters_cannot_forge_marks(client):
    hit = first_hit(client, [{"text": "a\0b\1c\2d cat"}], "cat", highlight=True)

    assert hit["highlights"] == {"text": "a b c d <mark>cat</mark>"}


def test_the_completions_of_a_prefix_are_marked(client):
    hit = first_hit(client, [{"text": "A primer on primates"}], "prim", highlight=True, prefix=True)

    assert hit["highlights"] == {"text": "A <mark>primer</mark> on <mark>primates</mark>"}


@pytest.mark.parametrize("q", ["nyc", "new york"])
def test_synonyms_are_marked(client, q):
    settings = {"synonyms": [["NYC", "New York"]]}

    hit = first_hit(client, [{"text": "NYC is New York."}], q, settings, highlight=True)

    assert hit["highlights"] == {"text": "<mark>NYC</mark> is <mark>New York</mark>."}


def test_each_searched_field_with_a_match_gives_its_best_string(client):
    document = {
        "id": "cat",
        "title": "Cats",
        "note": "dogs",
        "secret": "cat",
        "tags": [7, "a cat", "", "cat food", "cat"],
        "parts": [{"text": "none"}, {"text": "more food"}],
    }
    settings = {"searchable": {"title": 2, "note": 1, "tags": 1, "parts": 1}}

    hit = first_hit(client, [document], "cat food", settings, highlight=True, fields=["id"])

    assert hit["highlights"] == {
        "title": "<mark>Cats</mark>",
        "tags": "<mark>cat</mark> <mark>food</mark>",
        "parts.text": "more <mark>food</mark>",
    }


def test_an_id_among_a_fields_strings_does_not_shift_the_marks(client):
    hit = first_hit(client, [{"_id": "x1", "id": ["x1", "a cat"]}], "cat", highlight=True)

    assert hit["highlights"] == {"id": "a <mark>cat</mark>"}


def test_the_snippet_is_where_most_of_the_words_meet(client):
    text = f"Tax, tax, tax, tax. {FILLER * 20}A tax refund takes a week. {FILLER * 20}A refund."

    snippet = first_hit(client, [{"text": text}], "tax refund", highlight=True)["highlights"]["text"]

    assert "A <mark>tax</mark> <mark>refund</mark> takes a week." in snippet
    assert re.fullmatch(r"… [A-Z].{100,230}\. …", snippet)


def test_a_match_at_the_end_of_a_huge_text_gives_a_short_snippet(client):
    texts = [f"{FILLER * 30_000}{'x' * 1_000_000} The quokka {n}." for n in range(2)]
    client.post("/documents", json=[{"id": n, "text": text} for n, text in enumerate(texts)])

    hits = client.get("/search", params={"q": "quokka", "highlight": True, "fields": "id"}).json()["hits"]

    assert len(hits) == 2
    for hit in hits:
        assert hit["highlights"]["text"].endswith(f"The <mark>quokka</mark> {hit['id']}.")
        assert len(hit["highlights"]["text"]) < 230


def test_a_hit_with_no_match_gets_the_opening_of_its_longest_text(client):
    documents = [{"id": "k7", "title": "A day", "text": f"It <began> early. {FILLER * 8}"}]

    highlights = first_hit(client, documents, "k7", highlight=True)["highlights"]

    assert highlights == {"text": f"It &lt;began&gt; early. {FILLER * 3}…"}


def test_a_document_with_no_text_has_no_snippets(client):
    hit = first_hit(client, [{"n": 1, "text": "?!"}], "", highlight=True, passages=2)

    assert (hit["highlights"], hit["passages"]) == ({}, [])


def test_a_long_text_with_no_match_gives_the_part_nearest_in_meaning():
    documents = {f"cat{n}": {"text": f"feline whiskers purr paws c{n}"} for n in range(10)}
    documents |= {f"day{n}": {"text": f"{FILLER} d{n}"} for n in range(10)}
    documents["long"] = {"text": f"{FILLER * 40}Its whiskers and paws twitch with each purr. {FILLER * 40}"}
    request = SearchRequest(q="feline", mode="semantic", limit=30, highlight=True, passages=1)

    hits = search(snapshot_of(documents, rank=2), request, Settings()).hits

    (hit,) = [hit for hit in hits if hit.id == "long"]
    assert "Its whiskers and paws twitch with each purr." in hit.highlights["text"]
    assert "Its whiskers and paws twitch with each purr." in hit.passages[0].text


def test_passages_are_whole_sentences_of_the_original_and_come_best_first(client):
    text = f"😀 {FILLER * 50}A refund is rare. {FILLER * 50}A <tax> refund takes a week. {FILLER * 50}"

    best, second = first_hit(client, [{"text": text}], "tax refund", passages=5)["passages"]

    assert "A <tax> refund takes a week." in best["text"]
    assert "A refund is rare." in second["text"]
    for passage in best, second:
        assert passage == {**passage, "field": "text", "text": text[passage["start"] : passage["end"]]}
        assert re.fullmatch(r"[A-Z].{500,800}\.", passage["text"])


def test_a_passage_of_an_array_says_which_string_it_is_from(client):
    hit = first_hit(client, [{"pages": ["One day", "A long tax refund"]}], "refund", passages=1)

    assert hit["passages"] == [{"field": "pages", "item": 1, "text": "A long tax refund", "start": 0, "end": 17}]


def test_a_passage_of_the_body_comes_before_a_title(client):
    document = {"title": "Refund", "text": f"A refund takes a week. {FILLER * 5}"}

    passages = first_hit(client, [document], "refund", passages=2)["passages"]

    assert [passage["field"] for passage in passages] == ["text", "title"]


def test_snippets_and_passages_of_random_texts_agree_with_a_plain_search_for_the_word():
    rng = random.Random(0)
    pieces = ["cat", "dog", "emu", "İ", "ﬁ", "😀", "東京", "<b>", "&", "x" * 150, "a-1", ".", "\n"]

    def documents(prefix, count):
        lengths = [rng.choice([1, 5, 60, 900]) for _ in range(count)]
        return {f"{prefix}{n}": {"text": " ".join(rng.choices(pieces, k=size))} for n, size in enumerate(lengths)}

    old, new = documents("old", 40), documents("new", 20)
    request = SearchRequest(q="cat", mode="keyword", limit=100, highlight=True, passages=4)

    hits = search(snapshot_of(old, new), request, Settings()).hits

    assert {hit.id[:3] for hit in hits} == {"old", "new"}
    for hit in hits:
        text, snippet = (old | new)[hit.id]["text"], hit.highlights["text"].removeprefix("… ").removesuffix(" …")
        plain = html.unescape(re.sub("</?mark>", "", snippet))
        assert "cat" in plain
        assert plain in text
        assert len(plain) <= 200
        assert snippet == html.escape(plain).replace("cat", "<mark>cat</mark>")
        bounds = [bound for each in sorted(hit.passages, key=lambda p: p.start) for bound in (each.start, each.end)]
        assert bounds == sorted(bounds)
        assert all("cat" in each.text == text[each.start : each.end] for each in hit.passages)
        assert len(hit.passages) == 4 or sum(each.text.count("cat") for each in hit.passages) == text.count("cat")
