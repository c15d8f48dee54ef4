"""Awkward text, searched over HTTP with the default settings, before a rebuild and after one."""

import base64
import random

import pytest

TEXTS = {
    "c++": "Programming in C++",
    "c#": "Programming in C#",
    "c": "Programming in C",
    "dotnet": "Programming in .NET",
    "net": "A fishing net",
    "sku": "Spare part AB-1234",
    "other sku": "Spare parts AB-9876 and AB-5",
    "version": "Release v2.10.1 is out",
    "other version": "Release v2.1.10 is out",
    "ann": "Write to ann@example.org",
    "bob": "Ann wrote to bob@example.org",
    "snake": "Name it in snake_case",
    "reptile": "A snake in a case",
    "hamlet": "To be, or not to be, that is the question",
    "shuffled": "Not to be seen, or to be heard",
    "band": "The Who played in Leeds",
    "vitamin a": "Carrots give vitamin A",
    "vitamin c": "Oranges give vitamin C",
    "it": "IT support desk",
    "cafe": "Meet at the café",
    "street": "Die lange Straße",
    "dont": "Please don’t feed pigeons",
    "owner": "The boss's daughter",
    "hindi": "हिन्दी एक भाषा है",
    "other hindi": "हाथी और नदी",
    "arabic": "اللُّغَة العربية جميلة",
    "greek": "Ο δρόμος της Αθήνας",
    "turkish": "İstanbul'da ILIK bir gün",
    "tokyo": "私は東京に住んでいます",
    "kyoto": "京都の東に山がある",
    "chinese": "我的猫喜欢iPhone手机",
    "thai": "ฉันเรียนภาษาไทยทุกวัน",
    "korean": "서울에서 친구를 만났다",
    "mail": "Send an e-mail today",
    "cold": "A cold -5 degrees",
    "ratio": "The ratio a:b (c is fixed)",
}

FIRST = {
    "c++": ["C++", "c++ programming"],
    "c#": ["C#"],
    "dotnet": [".NET"],
    "sku": ["AB-1234", "AB1234", "1234", "ab 1234"],
    "version": ["v2.10.1", "2.10.1"],
    "ann": ["ann@example.org"],
    "snake": ["snake_case", "snakeCase"],
    "hamlet": ['"to be or not to be"'],
    "band": ["The Who"],
    "vitamin a": ["vitamin A"],
    "vitamin c": ["vitamin C"],
    "it": ["IT"],
    "cafe": ["café", "CAFE", "cafe\u0301", "ｃａｆｅ"],
    "street": ["Straße", "STRASSE"],
    "dont": ["don’t", "don't"],
    "owner": ["boss", "boss’s"],
    "hindi": ["हिन्दी", "भाषा"],
    "arabic": ["اللغة", "العربية"],
    "greek": ["ΔΡΟΜΟΣ", "αθήνας"],
    "turkish": ["istanbul", "İSTANBUL", "ılık"],
    "tokyo": ["東京"],
    "kyoto": ["京都"],
    "chinese": ["猫", "手机", "iphone", "iPhone手机"],
    "thai": ["ภาษา", "ไทย"],
    "korean": ["서울", "친구"],
    "mail": ["e-mail", "email", 'send " today'],
    "cold": ["-5 degrees"],
    "ratio": ["a:b (c"],
}


@pytest.fixture(params=["tail", "generation"])
def upload(request, client):
    def send(texts, **settings):
        client.patch("/settings", json={"auto_reindex": False, **settings}).raise_for_status()
        if settings:
            client.post("/admin/reindex", params={"wait": True}).raise_for_status()
        client.post(
            "/documents", json=[{"id": f"#{id}", "text": text} for id, text in texts.items()]
        ).raise_for_status()
        if request.param == "generation":
            client.post("/admin/reindex", params={"wait": True}).raise_for_status()

    return send


def found(client, q, **options):
    hits = client.get("/search", params={"q": q, **options}).raise_for_status().json()["hits"]
    return [hit["id"].removeprefix("#") for hit in hits]


def test_each_query_finds_its_document_first(client, upload):
    upload(TEXTS)

    expected = {q: [id] for id, queries in FIRST.items() for q in queries}
    assert {q: found(client, q, limit=1) for q in expected} == expected


def test_vowel_signs_do_not_split_words(client, upload):
    upload(TEXTS)

    assert found(client, "हिन्दी", mode="keyword") == ["hindi"]


def test_a_code_is_found_however_either_side_writes_it(client, upload):
    upload({"hyphen": "AB-1234", "plain": "AB1234", "other": "AB-1235"})

    assert sorted(found(client, "AB-1234", match="all")) == ["hyphen", "plain"]
    assert sorted(found(client, "ab1234", match="all")) == ["hyphen", "plain"]


@pytest.mark.parametrize("mode", ["hybrid", "keyword"])
def test_capitals_tell_a_name_from_the_stop_word(client, upload, mode):
    texts = {f"#{n}": "It is what it is, so support it, whoever asks who" for n in range(50)}
    upload(texts | {"desk": "Ask the staff of (IT) for laptop support", "agency": "Advice from the WHO, in Geneva"})

    for q, id in [("IT", "desk"), ("IT support", "desk"), ("WHO", "agency")]:
        assert found(client, q, mode=mode, limit=1) == [id]
    hit = client.get("/search", params={"q": "IT", "mode": mode, "highlight": True}).json()["hits"][0]
    assert hit["highlights"] == {"text": "Ask the staff of (<mark>IT</mark>) for laptop support"}


def test_operators_of_other_engines_are_stop_words(client, upload):
    upload({"cats": "cats", "tea": "tea or coffee", "sign": "STOP OR GO", "city": "Portland, OR"})

    assert found(client, "cats OR dogs", mode="keyword") == ["cats"]
    assert found(client, "Portland OR", match="all") == ["city"]


def test_an_identifier_comes_before_its_words_in_a_shorter_text(client, upload):
    upload(
        {"code": "use snake_case names", "reptile": "a snake in a case"} | {f"#{n}": "other words" for n in range(9)}
    )

    assert found(client, "snake_case", mode="keyword") == ["code", "reptile"]


def test_a_number_and_its_unit_are_found_without_the_space(client, upload):
    upload({"phone": "Phone 128GB", "jack": "A 3.5mm jack", "part": "Part AB1234", "apart": "Card of 128 GB"})

    assert sorted(found(client, "128 GB", match="all")) == ["apart", "phone"]
    assert (found(client, "3.5 mm", match="all"), found(client, "ab 1234", match="all")) == (["jack"], ["part"])


def test_huge_unbroken_strings_are_stored_and_the_words_beside_them_found(client, upload):
    image = base64.b64encode(random.Random(0).randbytes(1_000_000)).decode()
    upload({"string": f"{'x' * 5_000_000} quokka", "image": f"wombat data:image/png;base64,{image}"})

    assert (found(client, "quokka", fields="id"), found(client, "wombat", fields="id")) == (["string"], ["image"])
    assert client.get("/stats").json()["terms"] < 10


def test_either_synonym_finds_both(client, upload):
    texts = {"k8s": "Scaling k8s", "kubernetes": "Kubernetes pods", "nyc": "NYC", "ny": "New York", "york": "York"}
    upload(texts, synonyms=[["k8s", "kubernetes"], ["nyc", "new york"]])

    for q, expected in [("k8s", ["k8s", "kubernetes"]), ("kubernetes", ["k8s", "kubernetes"])]:
        assert sorted(found(client, q, match="all")) == expected
    for q in "nyc", "new york":
        assert sorted(found(client, q, match="all")) == ["ny", "nyc"]


def test_a_word_in_two_synonym_groups_does_not_join_them(client, upload):
    upload({word: word for word in ("bank", "shore", "lender")}, synonyms=[["bank", "shore"], ["bank", "lender"]])

    assert sorted(found(client, "bank", match="all")) == ["bank", "lender", "shore"]
    assert sorted(found(client, "shore", match="all")) == ["bank", "shore"]


def test_own_stop_words_are_not_required_of_a_hit(client, upload):
    upload({"anvil": "anvil", "the": "the acme anvil"}, stop_words=["Acme"])

    assert sorted(found(client, "acme anvil", match="all")) == ["anvil", "the"]
    assert found(client, "the anvil", match="all") == ["the"]


def test_a_rebuild_settles_the_language(client):
    texts = ["Die Häuser stehen an der Straße", "Der Hund schläft unter dem Tisch", "Wir kaufen frisches Brot"]
    client.post("/documents", json=[{"id": f"#{n}", "text": text} for n, text in enumerate(texts)])
    client.post("/admin/reindex", params={"wait": True})

    assert client.get("/stats").json()["language"] == "german"
    assert found(client, "Haus", mode="keyword") == ["0"]
