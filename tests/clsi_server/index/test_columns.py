import random
import sys
from dataclasses import fields

import numpy as np
import pytest

from clsi_server.index.columns import build_columns, merge_columns
from clsi_server.index.flatten import flatten
from clsi_server.index.sort_keys import decode, encode
from clsi_server.index.tables import merge_sorted
from clsi_server.strings import Strings
from tests.field_model import random_document


def columns_of(documents):
    return build_columns(flatten(documents), len(documents))


def entries(columns):
    keys = np.repeat(columns.values, np.diff(columns.value_offsets))
    tables = (columns.names, columns.entry_fields()), (columns.keys, keys), (columns.spellings, columns.spelt)
    strings = [[bytes(table.view(place)) for place in places] for table, places in tables]
    return sorted(zip(*strings, columns.rows.tolist(), strict=True))


def stored_bytes(columns):
    parts = [getattr(columns, field.name) for field in fields(columns)[1:]]
    return sum(part.data.nbytes + part.offsets.nbytes if isinstance(part, Strings) else part.nbytes for part in parts)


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


def test_merged_columns_equal_those_built_from_the_kept_documents():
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


@pytest.mark.parametrize("distinct", [3, 2**16 - 1, 2**16])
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
