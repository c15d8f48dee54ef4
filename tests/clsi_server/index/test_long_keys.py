from unicodedata import normalize

from clsi_server.index import sort_keys


def test_a_long_text_folds_alike_in_each_normal_form():
    text = "Việt Nam, Ångström — ｶﾞ " * 100

    assert sort_keys.fold(text) == sort_keys.fold(normalize("NFD", text)) == normalize("NFKD", text).casefold()


def test_an_endless_run_of_marks_is_ordered_in_short_pieces():
    above, below = "\u0301", "\u0316"

    assert sort_keys.fold("A" + (above + below) * 15_000) == "a" + (below * 15 + above * 15) * 1000
