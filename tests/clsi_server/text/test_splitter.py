import base64
import json
import random
import re
import string
import sys
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clsi_server.text import JOINED, Word, locate, split, split_texts

AWKWARD = [
    *"aAbsStvwoé09 .,-_@/+#&':()\"\n\0’İßﬁ東京가ｶﾞเก้า😀½\u0301\u00ad\ud800",
    "http://",
    "www.",
    "000",
    "IT",
    "x" * 70,
]
texts = st.lists(st.sampled_from(AWKWARD), max_size=30).map("".join) | st.text(max_size=30)
quick = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def words(text):
    """Joined words are shown with a leading ~."""
    return " ".join(word.text.replace(JOINED, "~") for word in split(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The cat, (sat). Down!", "the cat sat down"),
        ("C++, C# and C; C++11 a+b", "c++ c# and c c++ 11 a b"),
        (".NET or ASP.NET (.NET). Net...net", "net ~.net or asp net ~aspnet net ~.net net net"),
        ("AB-1234 AB1234 AB‑1234", "ab 1234 ~ab1234 ab1234 ab 1234 ~ab1234"),
        ("IL-2-induced AB-12.pdf", "il 2 ~il2 induced ~il2induced ab 12 ~ab12 pdf ~ab12pdf"),
        ("v2.10.1, 3.14. 10.0.0.1", "v 2.10.1 ~v2.10.1 3.14 10.0.0.1"),
        ("1,000 4,50 2-3 555-0100 -5", "1 000 ~1000 4 50 2 3 555 0100 ~5550100 5"),
        ("Ann1@Example.org.", "ann1 example org ~ann1@example.org"),
        ("snake_case __init__ e-mail", "snake case ~snakecase init e mail ~email"),
        ("TCP/IP R&D either/neither U.S.", "tcp ip ~tcpip r d ~rd either neither u s ~us"),
        ("Ann's dogs' don't we'll 'quoted'", "ann dogs dont we ll quoted"),
        ("O’Brien l'homme İstanbul'da", "o brien ~obrien l homme istanbul da"),
        ("(see https://Example.org/a_(b)?c=1), www.example.org/.", "see https://example.org/a_(b)?c=1 www.example.org"),
        ("one—two–three…four", "one two three four"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("мой ёж", "мой еж"),
        ("東京の、夜", "東 京 ~東京 の ~京の 夜"),
        ("新iPhone15を", "新 iphone15 を"),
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
    ],
)
def test_spellings_of_one_word_fold_alike(spellings):
    assert len({words(spelling) for spelling in spellings}) == 1


@pytest.mark.parametrize("pair", ["が か", "мой мои", "कम काम", "ป่า ป้า", "1.5 15", "v2.10.1 v21.0.1"])
def test_marks_that_make_another_word_are_kept(pair):
    first, second = pair.split()
    assert split(first)[-1].text != split(second)[-1].text


def test_every_letter_splits_alike_composed_and_decomposed():
    letters = [chr(point) for point in range(0x10000) if chr(point).isalpha() and unicodedata.decomposition(chr(point))]
    text = " ".join(f"a{letter}b" for letter in [*letters, *"한국어값"])

    assert words(unicodedata.normalize("NFD", text)) == words(unicodedata.normalize("NFC", text))


def test_no_character_gives_an_empty_or_marked_word():
    assigned = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co", "Lo")]
    compatible = [c for c in map(chr, range(0x10000)) if unicodedata.decomposition(c)]

    found = split_texts([" ".join(assigned + compatible)]).words.tolist()

    assert [word for word in found if not word or word[0] <= " "] == []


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

    assert [(word.text, word.start, word.end) for word in split(text)] == expected


def with_capitals(text):
    """A document's words: a query's, and each short word once more if it stands alone in capitals."""
    found, words = [], split(text)
    for word in words:
        found.append(word)
        is_alone = sum(other.start <= word.start < other.end for other in words) == 1
        if is_alone and re.fullmatch("[A-Z]{2,3}", written := text[word.start : word.end]):
            found.append(Word(JOINED + written, word.start, word.end))
    return found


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
    end = 0
    for word in split(text):
        assert word.start < word.end <= len(text)
        if word.text.startswith(JOINED):
            assert word.end == end or word.end - word.start == 128
        else:
            assert word.start >= end
            end = word.end


NOISE = random.Random(0).randbytes(600_000)


@pytest.mark.parametrize(
    ("blob", "most"),
    [
        ("x" * 5_000_000, 1),
        (NOISE.hex(), 1),
        (f'<img src="data:image/png;base64,{base64.b64encode(NOISE).decode()}">', 6),
        (base64.urlsafe_b64encode(NOISE).decode(), 0),
        (base64.encodebytes(NOISE).decode(), 100),
        (base64.b85encode(NOISE).decode(), 3000),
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
