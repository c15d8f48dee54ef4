import pickle
from itertools import product

import pytest
import Stemmer

from clsi_server.strings import Strings
from clsi_server.text import CONCEPT, EXTRAS, LANGUAGES, STOP, Analyser, detect_language, latent, split, terms_of


def terms(text, language="english", **options):
    return Analyser(language, **options).terms([word.text for word in split(text)])


def plain_terms(text, language="english", **options):
    return Analyser(language, **options).terms([word.text for word in split(text) if not word.text.startswith(EXTRAS)])


def test_english_words_are_stemmed_and_stop_words_marked():
    assert terms("The cats weren’t running") == [STOP + "the", "cat", STOP + "werent", "run"]


def test_words_that_long_stop_lists_drop_are_kept():
    assert not any(term.startswith(STOP) for term in terms("computer research won information system"))


def test_a_joined_word_has_the_term_of_its_plain_form():
    assert terms("e-mails AB-1234")[2::3] == plain_terms("email AB1234")


@pytest.mark.parametrize("code", ["ab12es", "ann@example.cats", "//example.org/cats", "-cats"])
def test_codes_and_addresses_are_not_stemmed(code):
    assert code in terms(code)


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("arabic", "الكتاب كتاب بالكتاب"),
        ("catalan", "informació informacions"),
        ("czech", "velký velkých velkého velkým"),
        ("dutch", "boek boeken"),
        ("finnish", "kylä kylässä kylästä"),
        ("french", "chanté chantée chantées chanter"),
        ("french", "dernier dernière dernières"),
        ("german", "Haus Häuser Häusern Haeuser"),
        ("greek", "άνθρωπος ανθρώπου ΑΝΘΡΩΠΟΙ"),
        ("hindi", "लड़का लड़के लड़कों"),
        ("hungarian", "ember emberről embertől"),
        ("italian", "libro libri"),
        ("lithuanian", "upė upėje"),
        ("polish", "student studentów studenta"),
        ("portuguese", "informação informações informacao"),
        ("romanian", "lucrează lucrând"),
        ("russian", "красивый красивая красивой красивые"),
        ("spanish", "canción canciones cancion"),
        ("spanish", "precio precios"),
        ("swedish", "båt båten båtarna"),
        ("turkish", "kitap kitapları KİTAPLARI"),
        ("turkish", "göz gözünde gözler"),
        ("japanese", "camera cameras"),
        ("arabic", "مدرسة المدرسة مدرسه المدرسه"),
        ("english", "الكتاب كتاب"),
        ("english", "книга книги"),
        ("english", "άνθρωπος ανθρώπου"),
        ("english", "लड़का लड़के"),
        ("russian", "camera cameras"),
    ],
)
def test_inflections_share_a_term_though_their_accents_are_folded(language, forms):
    assert len(set(plain_terms(forms, language))) == 1


@pytest.mark.parametrize(
    "pair",
    ["mouse mice", "shelf shelves", "knife knives", "bus buses", "lens lenses", "child childrens", "foot feet"],
)
def test_an_irregular_plural_has_its_singulars_term(pair):
    assert len(set(terms(pair))) == 1


@pytest.mark.parametrize("pair", ["lens Len", "people personal", "lives life", "ramen raman", "bases basis"])
def test_irregular_plurals_leave_other_words_apart(pair):
    assert len(set(terms(pair))) == 2


def test_a_part_has_the_term_of_its_plain_form():
    assert terms("getTheErrors")[1:] == terms("get the errors")


def test_a_contraction_is_a_stop_word_unless_it_spells_a_content_word():
    assert all(term.startswith(STOP) for term in terms("you're we've I'm they'll what's he's can't"))
    assert terms("we'll I'll she'd I'd") == ["well", "ill", "shed", "id"]


def test_both_spellings_of_a_stop_word_are_stopped():
    assert terms("für", "german") == terms("für", stop_words=["für"]) == [STOP + "fur", STOP + "fuer"]


def test_every_snowball_language_is_known():
    assert set(Stemmer.algorithms()) <= set(LANGUAGES)


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_language_gives_each_word_a_term(language):
    text = "a ies ées Häuser 東京 кошки ال 12 e-mail"

    found = terms(text, language)

    assert len(found) == len(split(text))
    assert all(found)


@pytest.mark.parametrize(("language", "word"), [("german", "für"), ("french", "étaient"), ("polish", "się")])
def test_stop_words_are_folded_as_words_are(language, word):
    assert terms(word, language)[0].startswith(STOP)


def test_own_stop_words_replace_those_of_the_language():
    found = terms("the ACME cafe wifi", stop_words=["Acme", "Café", "Wi-Fi"])

    assert found == ["the", STOP + "acme", STOP + "cafe", STOP + "wifi"]
    assert terms("the", stop_words=[]) == ["the"]


def test_synonyms_share_a_term_in_all_their_inflections():
    found = plain_terms("k8s Kubernetes cars automobile bus", synonyms=[["k8s", "kubernetes"], ["car", "automobiles"]])

    assert found == [CONCEPT + "k8s, kubernetes"] * 2 + [CONCEPT + "car, automobiles"] * 2 + ["bus"]


def test_a_synonym_with_punctuation_does_not_claim_its_parts():
    found = terms("net .NET dotnet", synonyms=[[".NET", "dotnet"]])

    assert found == ["net", "net", CONCEPT + ".NET, dotnet", CONCEPT + ".NET, dotnet"]


def test_a_phrase_is_made_of_the_terms_that_its_words_have():
    analyser = Analyser("english", synonyms=[["NYC", "city of New York"], ["new", "novel"]])

    assert analyser.phrases == [(tuple(analyser.terms(["city", "of", "new", "york"])), *analyser.terms(["nyc"]))]


def test_groups_that_share_a_word_stay_apart():
    analyser = Analyser("english", synonyms=[["bank", "shore"], ["bank", "lender"]])

    bank, shore, lender = analyser.terms(["bank", "shore", "lender"])

    assert shore != lender
    assert analyser.phrases == [((bank,), shore), ((bank,), lender)]


def test_groups_that_say_nothing_new_are_ignored():
    analyser = Analyser("english", synonyms=[[], ["?"], ["cat", "cats"], ["tv", "telly"], ["Telly", "TV"]])

    assert analyser.terms(["cat", "tv"]) == ["cat", CONCEPT + "tv, telly"]
    assert analyser.phrases == []


def test_a_used_analyser_can_be_sent_to_another_process():
    analyser = Analyser("french", synonyms=[["auto", "voiture"]])
    before = analyser.terms(["les", "voitures"])

    assert pickle.loads(pickle.dumps(analyser)).terms(["les", "voitures"]) == before


def test_stop_words_and_urls_stay_out_of_the_basis():
    found = terms("the cat https://www.example.com/dogs -rf 42")

    assert [term for term, kept in zip(found, latent(found), strict=True) if kept] == [
        "cat",
        "exampl",
        "examplecom",
        "dog",
        "rf",
        "42",
    ]


@pytest.mark.parametrize(
    ("language", "sample"),
    [
        ("english", ["The cat sleeps on the sofa", "Dogs bark when they are hungry"]),
        ("german", ["Die Katze schläft auf dem Sofa", "Hunde bellen, wenn sie hungrig sind"]),
        ("french", ["Le chat dort sur le canapé", "Les chiens aboient quand ils ont faim"]),
        ("spanish", ["El gato duerme en el sofá", "Los perros ladran cuando tienen hambre"]),
        ("portuguese", ["O gato dorme no sofá", "Os cães ladram quando têm fome"]),
        ("italian", ["Il gatto dorme sul divano", "I cani abbaiano quando hanno fame"]),
        ("dutch", ["De kat slaapt op de bank", "Honden blaffen als ze honger hebben"]),
        ("russian", ["Кошка спит на диване", "Собаки лают, когда они голодны"]),
        ("turkish", ["Kedi kanepede uyuyor", "Köpekler acıkınca havlar"]),
        ("hindi", ["बिल्ली सोफे पर सो रही है", "कुत्ते भूखे होने पर भौंकते हैं"]),
        ("chinese", ["猫在沙发上睡觉", "狗饿的时候会叫"]),
        ("japanese", ["猫はソファで寝ている", "犬はお腹がすくと吠える"]),
        ("korean", ["고양이가 소파에서 잔다", "개는 배가 고프면 짖는다"]),
        ("thai", ["แมวนอนบนโซฟา", "สุนัขเห่าเมื่อหิว"]),
        ("other", ["კატა დივანზე სძინავს", "ძაღლები ყეფენ როცა შიათ"]),
        ("english", []),
        ("english", ["pizza", "pasta"]),
        ("english", ["Sofa Malmö", "Lamp Aurora", "Piano Roma", "Camera Nikon", "Opera Verdi"]),
        ("english", [f"AB-{number} XL" for number in range(50)]),
        ("english", ["?!", "\0\ud800"]),
    ],
)
def test_the_language_of_a_sample_is_detected(language, sample):
    assert detect_language(sample) == language


def test_the_terms_of_large_synonym_groups_are_short_and_distinct():
    shared = [f"shared{number}" for number in range(2000)]

    one, other = plain_terms("one9 other9", synonyms=[[*shared, "one9"], [*shared, "other9"]])

    assert one != other
    assert one.startswith(CONCEPT)
    assert len(one) < 300


@pytest.mark.parametrize("room", [0, 100_000, 10**7])
def test_the_terms_of_a_table_do_not_depend_on_the_tables_before_it(room, monkeypatch):
    monkeypatch.setattr("clsi_server.text.vocabulary._MOST_KNOWN_BYTES", room)
    words = ["".join(letters) + ending for letters in product("aeint", repeat=5) for ending in ("", "s", "ing")]
    english, other = Analyser("english"), Analyser("english", ["taint"], [["tints", "inane"]])

    for analyser, step in [(english, 5), (english, 3), (english, 2), (english, 3), (other, 1), (english, 1)]:
        table = sorted(words[::step])
        assert terms_of(Strings.of(table), analyser).tolist() == analyser.terms(table)
