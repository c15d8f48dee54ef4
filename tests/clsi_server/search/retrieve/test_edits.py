"""The walk over a sorted table, against the Damerau-Levenshtein distance in which no letter is edited twice."""

import random

import pytest
from rapidfuzz.distance import OSA

from clsi_server.search.retrieve.edits import near, near_in_segments
from clsi_server.strings import Strings
from tests.indexes import rewritten


def near_strings(strings, typed, **how):
    return {strings[at] for span in near(Strings.of(strings), typed, **how) for at in range(*span)}


@pytest.mark.parametrize("unfinished", [False, True])
@pytest.mark.parametrize("trusted", [0, 1, 2])
@pytest.mark.parametrize("edits", [0, 1, 2])
def test_near_strings_are_those_within_the_distance(edits, trusted, unfinished):
    rng, matched = random.Random(0), 0

    def text():
        # Letters of one to four bytes, two of which begin with the same byte.
        return "".join(rng.choices("ab яю東𐐨", [4, 4, 1, 2, 2, 1, 1], k=rng.randint(0, 6)))

    def is_near(typed, string):
        starts = [string[:end] for end in range(len(string) + 1)] if unfinished else [string]
        head = typed[:trusted]
        return any(s.startswith(head) and OSA.distance(typed[trusted:], s[len(head) :]) <= edits for s in starts)

    strings = sorted({text() for _ in range(500)})
    for typed in (text() for _ in range(80)):
        expected = {string for string in strings if is_near(typed, string)}
        assert near_strings(strings, typed, edits=edits, trusted=trusted, unfinished=unfinished) == expected, typed
        matched += bool(expected)
    assert matched > 30


def test_digits_and_signs_are_never_edited():
    strings = sorted(["ab12", "ac12", "ba12", "a12", "ab12c", "ab13", "ab21", "ab1", "ab123", "a1b2", "ab12+", "abc2"])

    found = near_strings(strings, "ab12", edits=1, trusted=0, unfinished=False)

    assert found == {"ab12", "ac12", "ba12", "a12", "ab12c"}


@pytest.mark.parametrize("unfinished", [False, True])
def test_an_empty_table_has_no_near_string(unfinished):
    assert near_strings([], "word", edits=2, trusted=0, unfinished=unfinished) == set()


@pytest.mark.parametrize("unfinished", [False, True])
@pytest.mark.parametrize("titles", [False, True])
def test_the_walk_through_segments_finds_what_a_walk_through_each_table_does(titles, unfinished):
    rng, matched = random.Random(0), 0

    def text():
        # Many titles share their first eight bytes, which is all that a head holds.
        return rng.choice(["", "", "abba ab", "abba abba "]) + "".join(rng.choices("aabbя ", k=rng.randint(1, 9)))

    snapshot, _ = rewritten(lambda: {"title": text()}, 3000, searchable={"title": 2}, rank=2)
    tables = [segment.titles.keys if titles else segment.batch.words for segment in snapshot.segments]
    for typed in (text() for _ in range(150)):
        how = {"edits": rng.randint(1, 2), "trusted": rng.randint(0, 1), "unfinished": unfinished}
        expected = [[at, *span] for at, table in enumerate(tables) for span in near(table, typed, **how)]
        assert near_in_segments(snapshot.packed, typed, titles=titles, **how).tolist() == expected, typed
        matched += bool(expected)
    assert matched > 50
