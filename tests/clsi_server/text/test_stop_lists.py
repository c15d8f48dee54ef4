import pytest

from clsi_server.search import search
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from clsi_server.text import JOINED, LANGUAGES, STOP, Analyser, split
from clsi_server.text.languages import stop_words_of
from tests.indexes import snapshot_of


def stopped(text, language):
    words = [word.text for word in split(text)]
    return [word for word, term in zip(words, Analyser(language).terms(words), strict=True) if term.startswith(STOP)]


@pytest.mark.parametrize(
    ("language", "content_words"),
    [
        ("vietnamese", "bò cá áo sách nhà cua"),
        ("czech", "byt den práce"),
        ("finnish", "suuri pieni uusi"),
        ("indonesian", "ibu bapak hari besar"),
        ("hungarian", "új nagy vágy"),
        ("polish", "rok dobry"),
        ("romanian", "in mare timp"),
        ("hindi", "घर वर्ग"),
        ("swedish", "hår år vår män"),
        ("danish", "hår nøgle skål"),
        ("norwegian", "hår skål fôr"),
        ("turkish", "su"),
        ("spanish", "té uña Estados"),
        ("french", "maïs été avions"),
        ("italian", "faro Sara"),
        ("portuguese", "São pelo"),
        ("dutch", "haar meer"),
        ("german", "Weg Waren"),
        ("russian", "три том"),
    ],
)
def test_content_words_are_no_stop_words(language, content_words):
    assert stopped(content_words, language) == []


@pytest.mark.parametrize(
    ("language", "text", "function_words"),
    [
        ("polish", "buty dla dzieci i kobiet", ["dla", "i"]),
        ("czech", "byt v Praze", ["v"]),
        ("indonesian", "ibu dan anak", ["dan"]),
        ("ukrainian", "чай і кава в офісі", ["і", "в"]),
        ("swedish", "schampo för hår", ["for", JOINED + "foer"]),
    ],
)
def test_function_words_are_stop_words(language, text, function_words):
    assert stopped(text, language) == function_words


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_list_that_is_spelled_out_stops_the_same_words(language):
    words = sorted(stop_words_of(language))

    assert Analyser(language, words).terms(words) == [STOP + word for word in words]


@pytest.mark.parametrize(
    ("language", "query", "wanted", "other"),
    [
        ("vietnamese", "thịt bò", "thịt bò tươi ngon", "thịt heo"),
        ("swedish", "torrt hår", "schampo för torrt hår", "torrt vin"),
        ("turkish", "su şişesi", "çelik su şişesi", "süt şişesi"),
    ],
)
def test_a_query_keeps_its_subject(language, query, wanted, other):
    snapshot = snapshot_of({"wanted": {"text": wanted}, "other": {"text": other}}, language=language)

    hits = search(snapshot, SearchRequest(q=query, match="all"), Settings()).hits

    assert [hit.id for hit in hits] == ["wanted"]
