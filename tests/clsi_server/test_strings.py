from bisect import bisect_left

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

from clsi_server.strings import Strings, prefix_bound

# Long shared beginnings, NULs and characters of every width.
TEXTS = st.lists(
    st.builds(str.__add__, st.sampled_from(["", "abcdefgh"]), st.text("ab\0é東😀", max_size=3)), max_size=40
)


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS, st.booleans())
def test_a_table_behaves_as_a_sorted_list(texts, wanted, ascending):
    expected = sorted(set(texts))
    wanted = sorted(wanted) if ascending else wanted

    table, places = Strings.of(texts).unique()

    assert table.tolist() == expected
    assert table.take(places).tolist() == texts
    assert table.find(Strings.of(wanted)).tolist() == [expected.index(w) if w in expected else -1 for w in wanted]
    for text in wanted[:3]:
        assert table.lower_bound(text) == bisect_left(expected, text)
        assert [table[at] for at in table.starting_with(text)] == [each for each in expected if each.startswith(text)]


@pytest.mark.parametrize("start", ["", "a long beginning that all share"])
def test_many_strings_are_sorted_as_python_sorts_them(start):
    rng, letters = np.random.default_rng(0), ["a", "b", "\0", "é", "😀", "abcdefghi"]
    texts = [start + "".join(letters[at] for at in rng.integers(0, 6, size)) for size in rng.integers(0, 9, 5000)]

    table, places = Strings.of(texts).unique()

    assert table.tolist() == sorted(set(texts))
    assert table.take(places).tolist() == texts


@pytest.mark.parametrize("index", [2, -3])
def test_taking_a_string_that_is_not_there_is_refused(index):
    with pytest.raises(IndexError):
        Strings.of(["a", "b"]).take(np.array([0, index]))


def test_tables_join_end_to_end():
    table = Strings.concat([Strings.of(["b", ""]), Strings.of([]), Strings.of(["é"])])

    assert table.take(np.array([2, 0, 1])).tolist() == ["é", "b", ""]


@njit
def prefix_range(table, low, high, depth, piece):
    first = prefix_bound(table.data, table.offsets, low, high, depth, piece, depth, len(piece), False)
    return first, prefix_bound(table.data, table.offsets, first, high, depth, piece, depth, len(piece), True)


@settings(derandomize=True, deadline=None)
@given(TEXTS, TEXTS, st.integers(0, 10))
def test_a_range_that_shares_a_start_is_narrowed_by_the_bytes_after_it(texts, prefixes, shared):
    ordered = sorted(set(texts))
    table = Strings.of(ordered)
    for prefix in prefixes[:3]:
        within, depth = table.starting_with(prefix[:shared]), len(prefix[:shared].encode())

        first, last = prefix_range(table.table, within.start, within.stop, depth, Strings.of([prefix]).data)

        assert first == bisect_left(ordered, prefix)
        assert ordered[first:last] == [text for text in ordered if text.startswith(prefix)]
