import base64
import json
import random
import re
import string
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.text import (
    JOINED,
    NUMBER,
    PART,
    Word,
    completions_of,
    locate,
    locate_stripped,
    split,
    split_texts,
    strip_markup,
)
from clsi_server.text.spans import CAPITALS

AWKWARD = [
    *"aAbsStvwoé09 .,-_@/+#&':()\"\n\0’İßﬁ東京가ｶﾞเก้า😀½\u0301\u00ad\ud800",
    "http://",
    "www.",
    "000",
    "IT",
    "x" * 70,
    *["ä", "Ø", "1/2", "1,5", "1.2.3", "+44 20 ", "555 0143", "a.io/", "?", "המחשב", "'re", "Abc"],
    *["<b>", "</b>", "<p>", "<!--", "-->", "<script>", "</script>", "&eacute;", "&amp;", "&lt;", "&fjlig;"],
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join) | st.text(max_size=30)
quick = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def words(text):
    """Joined words are shown with a leading ~, and parts with a ^."""
    return " ".join(word.text.replace(JOINED, "~").replace(PART, "^") for word in split(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat, (sat). Down!", "the cat sat down"),
        ("C++, C# and C; C++11 a+b", "c++ c# and c c++ 11 a b"),
        (".NET or ASP.NET (.NET). Net...net", "net ~.net or asp net ~aspnet net ~.net net net"),
        ("AB-1234 AB1234 AB‑1234", "ab 1234 ~ab1234 ab1234 ^ab ^1234 ab 1234 ~ab1234"),
        ("IL-2-induced AB-12.pdf", "il 2 ~il2 induced ~il2induced ab 12 ~ab12 pdf ~ab12pdf"),
        ("v2.10.1, 3.14. 10.0.0.1", "v 2.10.1 ^2.10 ~v2.10.1 3.14 10.0.0.1 ^10.0 ^10.0.0"),
        ("1,000 4,50 2-3 555-0100 -5", "1 000 ~1000 4.50 2 3 555 0100 ~5550100 5 ~-5"),
        ("Ann1@Example.org.", "ann1 ^ann ^1 example org ~ann1@example.org"),
        ("snake_case __init__ e-mail", "snake case ~snakecase init e mail ~email"),
        ("TCP/IP R&D either/neither U.S.", "tcp ip ~tcpip r d ~rd either neither u s ~us"),
        ("Ann's dogs' don't we'll 'quoted'", "ann ~anns dogs dont well quoted"),
        ("O’Brien l'homme İstanbul'da", "o brien ~obrien l homme istanbul da"),
        ("(see https://Example.org/a_(b)?c=1), x", "see example org ~exampleorg a b c 1 ~//example.org/a_(b) x"),
        ("www.example.org/.", "example org ~exampleorg ~//example.org"),
        ("you're We’ve I'm it's", "youre weve im it ~its"),
        ("Köhler Århus SØREN", "kohler ~koehler arhus ~aarhus soren ~soeren"),
        ("rm -rf --force -Wall a-b", "rm rf ~-rf force wall ~-wall a b ~ab"),
        ("ConnectionTimeoutError", "connectiontimeouterror ^connection ^timeout ^error"),
        ("HTTPServer URLs IPv6 pH", "httpserver ^http ^server urls ipv6 ^ipv ^6 ph"),
        ("BRG6204ZZ 25.4mm", "brg6204zz ^brg ^6204 ^zz 25.4mm ^25.4 ^mm"),
        ("600x400x12mm 1,5x2,5", "600x400x12mm ^600 ^x ^400 ^x ^12 ^mm 1.5x2.5 ^1.5 ^x ^2.5"),
        ("9f86d08 xK9mQ2vL7pR4", "9f86d08 xk9mq2vl7pr4"),
        ("1,2,3 0,125 1,5-l 19，20", "1 2 3 0.125 1.5 l ~1.5l 19 20"),
        ("1½ 1/2-inch 24/7 1/2/2020", "1 1/2 ~1+1/2 1/2 inch ~1/2inch 24 7 1 2 2020"),
        ("והמחשב", "והמחשב ^המחשב ^מחשב"),
        ("<p>A <b>water</b>proof</p><P>Cr&egrave;me&#33;<br>x", "a waterproof creme x"),
        ('<a href="x>y" hidden>a</a><!-- b --> <script>c<d</script>e<style>f</style>', "a e"),
        ("<stdio.h> a < b List<String> <a@host> &hello;", "stdio h ~stdioh a b list string a host ~a@host hello"),
        ("#include <map> a<b and c>d &lt;p&gt; <!-- e", "include map a b and c d p e"),
        ("one—two–three…four", "one two three four"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("мой ёж", "мой еж"),
        ("東京の、夜", "东 京 ~东京 の ~京の 夜"),
        ("新iPhone15を", "新 iphone15 ^i ^phone ^15 を"),
        ("서울에 간다", "서 울 ~서울 에 ~울에 간 다 ~간다"),
        ("ภาษาไทย", "ภา ษา ~ภาษา ไท ~ษาไท ย ~ไทย"),
        ("good👍🏽job™", "good 👍 job"),
        ("?! … \0 \ud800", ""),
    ],
)
def test_text_is_split_into_these_words(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize(
    "spellings",
    [
        ["café", "CAFE", "cafe\u0301", "ｃａｆé", "ca\u00adfé"],
        ["Straße", "STRASSE", "STRAẞE"],
        ["don’t", "don't", "DONʼT", "dont"],
        ["İSTANBUL", "istanbul", "ıstanbul"],
        ["ΟΔΟΣ", "οδός", "οδοσ"],
        ["مُحَمَّد", "محمد", "محمـــد"],
        ["שָׁלוֹם", "שלום"],
        ["Łódź", "lodz"],
        ["œuvre ﬁn", "oeuvre fin"],
        ["ｶﾞｲﾄﾞ", "ガイド"],
        ["Ｃ＋＋ ＡＢ－１２", "c++ ab-12"],
        ["٢٠٢٤ m²", "2024 m2"],
        ["3/4", "¾", "3⁄4"],
        ["1½", "1 ½", "1 1/2", "1-1/2"],
        ["1,5", "1.5"],
        ["らーめん", "ラーメン", "ﾗｰﾒﾝ"],
        ["機場 圖 什麼", "机场 图 什么", "機場 図 什么"],
        ["مستشفى مدرسة أحمد مسؤول", "مستشفي مدرسه احمد مسئول"],
        ["https://www.example.org/a/", "http://example.org/a", "example.org/a", "WWW.Example.org/a"],
    ],
)
def test_spellings_of_one_word_fold_alike(spellings):
    assert len({words(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize(
    "pair", ["が か", "мой мои", "कम काम", "ป่า ป้า", "1.5 15", "1,5 15", "1/2 12", "欠 缺", "v2.10.1 v21.0.1"]
)
def test_marks_that_make_another_word_are_kept(pair):
    first, second = pair.split()
    assert split(first)[-1].text != split(second)[-1].text


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        *[(text, "2025550143") for text in ["(202) 555-0143 24 hours", "202.555.0143", "202 555 0143", "202-555-0143"]],
        *[(text, "2025550143") for text in ["+1 (202) 555-0143", "1-202-555-0143"]],
        *[(text, "02079460958") for text in ["020 7946 0958 020 7946 0959", "+44 20 7946 0958", "+44 (0)20 7946 0958"]],
        ("+44 (0)20 7946 0958", "442079460958"),
        ("01.23.45.67.89", "0123456789"),
    ],
)
def test_a_telephone_number_has_its_digits_as_one_word(text, digits):
    assert words(text).split().count("~" + digits) == 1


@pytest.mark.parametrize(
    "text",
    [
        "2019 2020 2021",
        "10 20 30 40 50",
        "50 100 200 1000",
        "100 200 1000 2000",
        "01.02.2020 10:30",
        "202 555\n0143",
        "1\n1/2",
    ],
)
def test_numbers_side_by_side_stay_apart(text):
    assert "~" not in words(text)


def test_a_url_meets_itself_with_a_query_string():
    assert split("example.org/install/?lang=en#top")[-1].text == split("https://example.org/install")[-1].text


def test_offsets_pass_over_markup():
    text = "<p>Cr&egrave;me <b>water</b>proof caf&eacute;</p>"

    assert [text[word.start : word.end] for word in split(text)] == ["Cr&egrave;me", "water</b>proof", "caf&eacute;"]


@quick
@given(st.lists(texts, max_size=4))
def test_texts_located_together_have_the_words_that_each_has_alone_or_stripped(given_texts):
    expected, origin = [], 0
    for text in given_texts:
        spans = locate(text)[2]
        assert spans[:, 2].tolist() == locate_stripped(strip_markup(text))[2][:, 2].tolist()
        expected += (spans + np.array([origin, origin, 0])).tolist()
        origin += len(text) + 1

    assert locate(*given_texts)[2].tolist() == expected


@pytest.mark.parametrize(
    ("typed", "reached", "unreached"),
    [
        ("ab", "ab abc abя", "a ac"),
        ("사", "사 산 사과", "새"),
        ("삭", "삭 삯 사과", "사 산 사나"),
        ("닭", "닭 달걀", "다가"),
        ("고", "곰 과 관", "교"),
        ("ㄱ", "가 김", "나"),
    ],
)
def test_a_half_typed_word_may_become_these(typed, reached, unreached):
    ranges = completions_of(split(typed)[0].text)

    found = [word for word in f"{reached} {unreached}".split() for low, high in ranges if low <= word < high]

    assert found == reached.split()


def test_every_hangul_syllable_is_one_of_its_own_completions():
    for syllable in map(chr, range(0xAC00, 0xD7A4)):
        assert sum(low <= syllable < high for low, high in completions_of(syllable)) == 1


def test_every_letter_splits_alike_composed_and_decomposed():
    letters = [chr(point) for point in range(0x10000) if chr(point).isalpha() and unicodedata.decomposition(chr(point))]
    text = " ".join(f"a{letter}b" for letter in [*letters, *"한국어값"])

    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


def test_no_character_gives_an_empty_or_marked_word():
    assigned = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co", "Lo")]
    compatible = [c for c in map(chr, range(0x10000)) if unicodedata.decomposition(c)]

    found = split_texts([" ".join(assigned + compatible)]).words.tolist()

    assert [word for word in found if word.removeprefix(JOINED)[:1] <= " "] == []


def test_offsets_are_those_of_the_original_characters():
    text = "İİ ﬁn 😀 cafe\u0301 AB-12"

    assert [text[word.start : word.end] for word in split(text)] == [
        "İİ",
        "ﬁn",
        "😀",
        "cafe\u0301",
        "AB",
        "12",
        "AB-12",
    ]


@quick
@given(st.text(string.ascii_letters + " \n;!?()", max_size=50))
def test_plain_prose_splits_as_a_regular_expression_does(text):
    expected = [(found[0].lower(), *found.span()) for found in re.finditer("[A-Za-z]+", text)]

    assert [(word.text, word.start, word.end) for word in split(text) if word.text[0] != PART] == expected


def with_capitals(text):
    """A document's words: a query's, and a short word once more where `locate` has it in capitals."""
    found, words = [], iter(split(text))
    stripped = strip_markup(text)
    for start, end, kind in locate_stripped(stripped)[2].tolist():
        is_capitals = kind == CAPITALS
        found.append(Word(JOINED + stripped[start:end], found[-1].start, found[-1].end) if is_capitals else next(words))
    assert next(words, None) is None
    return found


def test_a_document_keeps_the_capitals_of_short_words_that_stand_alone():
    found = split_texts(["IT (WHO) UN's -RF A NASA It AB-12 .NET"]).words.tolist()

    assert [word[1:] for word in found if word.isupper()] == ["IT", "RF", "UN", "WHO"]


@quick
@given(st.lists(texts, max_size=5))
def test_documents_queries_and_highlights_see_the_same_words(given_texts):
    bulk = split_texts(given_texts)
    vocabulary = bulk.words.tolist()

    assert vocabulary == sorted({word.text for text in given_texts for word in with_capitals(text)})
    for text, start, end in zip(given_texts, bulk.offsets[:-1], bulk.offsets[1:], strict=True):
        single = with_capitals(text)
        assert [vocabulary[token] for token in bulk.tokens[start:end]] == [word.text for word in single]
        assert locate(text)[2][:, :2].tolist() == [[word.start, word.end] for word in single]


@quick
@given(texts)
def test_plain_words_do_not_overlap_and_joined_ones_end_with_their_last_part(text):
    start = end = 0
    for word in split(text):
        assert word.start < word.end <= len(text)
        if word.text.startswith(JOINED):
            assert word.end == end or word.end - word.start in (128, 512)
        elif word.text.startswith(PART):
            assert start <= word.start < word.end <= end
        else:
            assert word.start >= end
            start, end = word.start, word.end


NOISE = random.Random(0).randbytes(600_000)


@pytest.mark.parametrize(
    ("blob", "most"),
    [
        ("x" * 5_000_000, 1),
        (NOISE.hex(), 1),
        (f'<img src="data:image/png;base64,{base64.b64encode(NOISE).decode()}">', 6),
        (base64.urlsafe_b64encode(NOISE).decode(), 0),
        (base64.encodebytes(NOISE).decode(), 100),
        (base64.b85encode(NOISE).decode(), 6000),  # It happens to hold <p>, which starts a new run.
        ("-".join(map(str, range(200_000))), 3000),
    ],
    ids=["one letter", "hex", "image", "url-safe", "wrapped", "base85", "chain"],
)
def test_a_long_string_with_no_space_leaves_the_vocabulary_small(blob, most):
    found = split_texts([f"before {blob} after"]).words

    assert {"before", "after"} <= set(found.tolist())
    assert len(found) <= most + 2
    assert found.lengths().max() <= 128


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("src/main/java/org/example/AbstractSingletonProxyFactoryBean2/InternalFrameTitlePane", "example"),
        ("how-to-configure-Your-Router-in-10-easy-steps-without-calling-the-help-desk", "router"),
        ("9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", None),
        (json.dumps({f"key{number}": number for number in range(500)}, separators=(",", ":")), "key499"),
        ("文" * 20_000 + "word", "word"),
    ],
    ids=["path", "slug", "digest", "minified", "chinese"],
)
def test_long_names_are_not_mistaken_for_encoded_data(text, word):
    assert (word or text) in words(text).split()


@quick
@given(st.lists(st.sampled_from(["a", "I", "Cat", "cat", "IT", " ", "  ", "x" * 29, "x" * 30, "\n"])).map("".join))
def test_a_query_of_simple_words_is_split_as_the_scanner_would(text):
    assert split(text) == split(text + " .")


@quick
@given(st.lists(texts | st.integers(-3, 3) | st.integers(), max_size=8))
def test_a_whole_number_among_texts_is_one_word(given_texts):
    bulk = split_texts(given_texts)
    vocabulary = bulk.words.tolist()
    expected = [
        [word.text for word in with_capitals(text)] if isinstance(text, str) else [f"{NUMBER}{abs(text)}"]
        for text in given_texts
    ]

    assert vocabulary == sorted({word for words in expected for word in words})
    assert [[vocabulary[at] for at in tokens] for tokens in np.split(bulk.tokens, bulk.offsets[1:])[:-1]] == expected
