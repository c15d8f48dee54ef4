from clsi_server.index.originals import Original
from clsi_server.index.searchable import choose_searchable
from clsi_server.text import NUMBER, STOP
from tests.indexes import batch_of, snapshot_of


def texts_of(batch):
    texts = batch.forward.take(batch.rows())
    words, offsets = batch.words.tolist(), texts.text_offsets.tolist()
    return [
        (batch.fields[field], " ".join(words[token] for token in texts.tokens[start:end]).replace(NUMBER, "#"))
        for field, start, end in zip(texts.text_fields, offsets, offsets[1:], strict=False)
    ]


def test_a_whole_number_is_a_text_of_one_word_unless_it_is_the_id_or_in_a_long_array():
    document = {"id": 7, "a": [7, "x1", -3, 2.0, 2.5, True, "y"], "b": {"c": 10**20}, "d": list(range(2000))}

    batch = batch_of({"7": document})

    assert texts_of(batch) == [
        ("a", "x1 \x04x \x041"),
        *[("a", text) for text in ["y", "#7", "#3", "#2"]],
        ("b.c", f"#{10**20}"),
    ]
    assert batch.words.tolist() == sorted(batch.words.tolist())
    assert batch.words.tolist()[batch.joined :] == ["x1", "y"]


def test_a_number_has_a_term_but_no_length():
    segment = snapshot_of({"a": {"text": "cats", "year": 2016}, "b": {"text": "cats"}}).segments[-1]

    assert segment.terms.tolist() == [STOP + NUMBER + "2016", "cat"]
    assert segment.lengths(segment.batch.rows()).tolist() == [1, 1]


def test_a_fields_texts_are_read_back_in_the_batchs_order():
    segment = snapshot_of({"7": {"codes": [7, "<b>Ab</b>c", 2025550143, "d"]}}).segments[-1]
    original = Original(segment, 0)

    assert original.texts("codes", 3) == ["<b>Ab</b>c", "d", "2025550143"]
    assert [original.written(text, 0, 0) for text in range(3)] == ["Abc", "d", "2025550143"]


def test_numbers_leave_the_weights_of_other_fields_alone():
    documents = {str(n): {"label": f"red {'abcdefgh'[n % 8] * (n + 1)}", "text": f"w{n} and" * 9} for n in range(60)}
    numbered = {key: {"a": list(range(300)), "subject": 1000 + int(key), **value} for key, value in documents.items()}

    before, after = (choose_searchable(batch_of(each), None) for each in (documents, numbered))

    assert before.is_title("label")
    assert after.weights == before.weights | {"subject": 1}
    assert after.weight("a") == 1
