"""Near-duplicates, against a comparison of all pairs."""

import random
from itertools import combinations

import pytest

from clsi_server.explore.request import DuplicatesRequest
from clsi_server.service import exploring
from tests.calls import add, ok
from tests.indexes import snapshot_of
from tests.subjects import state_of


def duplicates(snapshot, **parameters):
    return exploring.duplicates(state_of(snapshot), DuplicatesRequest(**parameters))


def pairs_of_texts(count, seed=0):
    """Texts of one vocabulary, each with a copy in which up to half the words are changed."""
    rng, texts = random.Random(seed), {}
    for number in range(count):
        words = [f"w{rng.randrange(3000)}" for _ in range(60)]
        share = rng.random() / 2
        texts[f"a{number}"] = words
        texts[f"b{number}"] = [f"w{rng.randrange(6000)}" if rng.random() < share else word for word in words]
    return texts


@pytest.mark.parametrize("threshold", [0.5, 0.8, 0.95, 1])
def test_groups_are_the_pairs_at_the_threshold_across_generation_and_tail(threshold):
    texts = pairs_of_texts(150)
    documents = [(id, {"text": " ".join(words)}) for id, words in texts.items()]
    snapshot = snapshot_of(dict(documents[:101] + documents[200::2]), dict(documents[101:200] + documents[201::2]))
    sets = {id: set(words) for id, words in sorted(texts.items())}
    alike = {(a, b): len(sets[a] & sets[b]) / len(sets[a] | sets[b]) for a, b in combinations(sets, 2)}
    expected = {pair for pair, similarity in alike.items() if similarity >= threshold}

    answer = duplicates(snapshot, threshold=threshold, limit=1000)

    found = {tuple(group.ids): group.similarity for group in answer.groups}
    assert found.keys() <= expected
    assert len(found) >= 0.99 * len(expected) > 0
    assert found == pytest.approx({pair: alike[pair] for pair in found}, abs=1e-4)
    assert list(found.values()) == sorted(found.values(), reverse=True)


def test_duplicates_need_no_rebuild_and_ignore_ids_case_and_deleted_documents(client):
    text = "The quick brown fox jumps over the lazy dog near the river bank"
    copies = {"a-1": text, "b-2": text.upper(), "c-3": text + " today", "d-4": text, "e-5": "The fox and the dog"}
    add(client, [{"id": id, "text": text} for id, text in copies.items()] + [{"id": "f-6"}, {"id": "g-7"}])
    ok(client.delete("/documents/d-4"))

    answer = ok(client.get("/duplicates"))

    assert answer["groups"] == [{"ids": ["a-1", "b-2", "c-3"], "size": 3, "similarity": round(11 / 12, 4)}]
    assert (answer["total"], answer["total_groups"], answer["sampled"]) == (6, 1, False)
    assert ok(client.get("/duplicates", params={"threshold": 1}))["groups"][0]["ids"] == ["a-1", "b-2"]
    assert ok(client.get("/duplicates", params={"q": '"today"'}))["groups"] == []


def test_a_crowd_of_copies_is_one_group_with_a_bounded_list():
    snapshot = snapshot_of({f"d{number}": {"text": "same words again"} for number in range(5000)})

    (group,) = duplicates(snapshot).groups

    assert (group.size, len(group.ids), group.similarity) == (5000, 100, 1)


def test_pages_reach_every_group_and_every_member():
    sizes = {f"g{group:02}": 2 + group % 5 for group in range(30)}
    documents = [(f"{name}-{n}", {"text": f"a{name} b{name}"}) for name, size in sizes.items() for n in range(size)]
    snapshot = snapshot_of(dict(documents[::2]), dict(documents[1::2]))

    pages = [duplicates(snapshot, limit=7, offset=offset, member_limit=1) for offset in range(0, 42, 7)]

    groups = [group for page in pages for group in page.groups]
    assert {group.ids[0]: group.size for group in groups} == {f"{name}-0": size for name, size in sizes.items()}
    assert (len(groups), pages[-1].groups, pages[-1].total_groups) == (30, [], 30)
    parts = [duplicates(snapshot, id="g04-3", member_limit=4, member_offset=at).groups for at in (0, 4)]
    assert [id for (group,) in parts for id in group.ids] == [f"g04-{n}" for n in range(6)]


def test_only_the_same_words_have_a_similarity_of_one():
    text = " ".join(f"w{number}" for number in range(30_000))

    (group,) = duplicates(snapshot_of({"a": {"text": text}, "b": {"text": f"{text} more"}})).groups

    assert group.similarity == 0.9999


@pytest.mark.parametrize(("bound", "value"), [("DOCUMENTS_READ", 4), ("WORDS_READ", 12)])
def test_past_a_bound_part_is_read_and_the_answer_says_so(monkeypatch, bound, value):
    monkeypatch.setattr(f"clsi_server.explore.duplicates.{bound}", value)

    answer = duplicates(snapshot_of({f"d{number}": {"text": "same words again"} for number in range(9)}))

    assert (answer.sampled, answer.total, answer.groups[0].size) == (True, 9, 4)
