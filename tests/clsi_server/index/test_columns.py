import pickle
import random
import sys
from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from clsi_server.index import files
from clsi_server.index.cells import cells_of, split
from clsi_server.index.columns import Columns, build_columns, merge_columns
from clsi_server.index.flatten import Marker, flatten
from clsi_server.index.sort_keys import decode, encode
from clsi_server.index.tables import merge_sorted
from clsi_server.strings import Strings
from tests.field_model import random_document


def columns_of(documents):
    return build_columns(flatten(documents), len(documents))


def entries(columns):
    found = []
    for name in columns.names.tolist():
        column = columns.get(name)
        keys, spellings = column.keys.pieces(), column.spellings.pieces()
        found += [(name, keys[code], spellings[code], row) for row, code in zip(*column.entries(), strict=True)]
    return sorted(found)


def stored_bytes(value):
    if is_dataclass(value):
        return sum(stored_bytes(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, dict):
        return sum(len(name) + stored_bytes(each) for name, each in value.items())
    return value.nbytes if isinstance(value, np.ndarray) else 0


def test_cells_give_the_keys_and_spellings_of_their_values():
    rng = random.Random(0)
    letters = [*map(chr, range(128)), *" \t\x1c-aZé\xa0İ" * 10]
    texts = ["".join(rng.choices(letters, k=rng.choice([0, 1, 2, 3, 6, 200, 201]))) for _ in range(3000)]
    others = ["2024-03-09T23:30:00-05:00", " 2024-03-09 23:30Z", "\t2024-03-09T00:00", "1234-A", "\ufdfa" * 200]
    others += [True, False, None, *Marker]
    numbers = [0, -0.0, 1, -2.5, 5e-324, 2**53 - 1] * 10
    held = [texts, others, numbers, [*numbers, 2**53 + 1], [*numbers, 10**400], [*numbers, True]]

    keys, spellings = split(cells_of(held))

    assert list(zip(keys.pieces(), spellings.pieces(), strict=True)) == [
        encode(each) for field in held for each in field
    ]


def test_columns_hold_every_value_once_saved_or_pickled(stored_as, tmp_path):
    rng = random.Random(0)
    documents = [random_document(rng, f"d{n}") | {"long": f"Text {n} " * n} for n in range(200)]
    leaves = flatten(documents)
    expected = [
        (name, *encode(value), row)
        for name, each in leaves.items()
        for row, value in zip(each.rows, each.values, strict=True)
    ]
    built = columns_of(documents)
    assert built.get("n").packed
    files.save(tmp_path / "columns", built)
    allowed = np.arange(200) % 70 == 69

    for columns in built, files.load(tmp_path / "columns", Columns), pickle.loads(pickle.dumps(built)):
        assert [columns.has(name, allowed) for name in leaves] == [allowed[each.rows].any() for each in leaves.values()]
        assert entries(columns) == sorted(expected)


def test_large_fields_take_few_bytes_and_only_distinct_texts_are_compressed():
    documents = [{"id": f"d{n}", "shelf": f"Shelf {n % 20}", "year": 1950 + n % 70} for n in range(20_000)]

    columns = columns_of(documents)

    assert list(columns.compressed) == ["id"]
    assert stored_bytes(columns) < 5 * 20_000


def test_keys_order_numbers_exactly_and_give_them_back():
    rng = random.Random(0)
    anchors = [0, 1, 2**53, 2**63, 2**64, 2**70, 10**30, int(sys.float_info.max), 10**400]
    numbers = [anchor + step for anchor in anchors for step in (0, 1, -1, 255, 256, -255, -256, -257, 70_000)]
    numbers += [rng.random() * 10 ** rng.randint(-300, 300) for _ in range(200)] + [5e-324, 0.0, 2.0**53]
    numbers += [-number for number in numbers]

    assert sorted(numbers, key=encode) == sorted(numbers)
    assert len(set(map(encode, numbers))) == len(set(numbers))
    assert [decode(*encode(number)) for number in numbers] == numbers


@pytest.mark.parametrize("seed", range(40))
def test_merging_sorted_tables_equals_sorting_their_strings(seed):
    rng = random.Random(seed)

    def text():
        return rng.choice(["", "y" * 7, "x" * 15]) + "".join(rng.choices("ab\0", k=rng.randrange(4)))

    tables = [sorted({text() for _ in range(rng.randrange(9))}) for _ in range(seed % 10)]
    texts = [each for table in tables for each in table]

    merged, places = merge_sorted([Strings.of(table) for table in tables])

    assert merged.tolist() == sorted(set(texts))
    assert [merged[place] for place in places] == texts


def test_merged_columns_equal_those_built_from_the_kept_documents(stored_as):
    rng = random.Random(0)
    documents = [random_document(rng, f"d{n}") if n % 9 else None for n in range(200)]
    documents[1]["only here"] = "Dropped"
    kept = rng.sample(range(2, 200), 120)
    new_rows = np.full(200, -1, np.int32)
    new_rows[kept] = range(120)
    cuts = [slice(0, 1), slice(1, 1), slice(1, 150), slice(150, 200)]

    merged = merge_columns([columns_of(documents[cut]) for cut in cuts], [new_rows[cut] for cut in cuts], 120)

    built = columns_of([documents[row] for row in kept])
    assert entries(merged) == entries(built)
    assert stored_bytes(merged) == stored_bytes(built)


@pytest.mark.parametrize("distinct", [3, 255, 256, 2**16 - 1, 2**16])
def test_a_span_of_codes_marks_its_rows_however_many_values_there_are(distinct):
    values = np.arange(70_000) % (distinct + 1)
    column = columns_of([{"n": n} if n < distinct else {} for n in values.tolist()]).get("n")
    for low, high in [(0, distinct), (distinct // 2, distinct), (1, 2), (2, 2)]:
        mask = np.zeros(len(values), np.bool_)
        column.mark(np.array([low, high], np.int32), mask)
        assert np.array_equal(mask, (values >= low) & (values < high))


def test_sparse_fields_cost_only_their_values():
    assert stored_bytes(columns_of([{f"key {n}": n} for n in range(20_000)])) < 100 * 20_000


def test_long_texts_are_not_stored_again():
    assert stored_bytes(columns_of([{"text": f"{n} Words " * 1000} for n in range(100)])) < 100 * 100


def test_a_long_name_is_not_repeated_for_each_field_nested_in_it():
    assert stored_bytes(columns_of([{"x" * 100_000: {str(n): n for n in range(1000)}}])) < 1_000_000
