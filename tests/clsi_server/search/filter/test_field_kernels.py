"""The kernels behind filters against plain references, and the steps that announce their time."""

import random
from bisect import bisect_left, bisect_right

import numpy as np
import pytest

from clsi_server.budget import Budget, OverBudget
from clsi_server.errors import did_you_mean
from clsi_server.index import sort_keys
from clsi_server.index.columns import build_columns
from clsi_server.index.flatten import flatten
from clsi_server.search.filter.evaluate import visible_rows
from clsi_server.search.filter.field_names import suggestion
from clsi_server.search.filter.parser import parse
from clsi_server.strings import Strings
from tests.indexes import passing, snapshot_of


def column_of(values):
    return build_columns(flatten([{"v": value} for value in values]), len(values)).get("v")


def test_texts_spell_the_numbers_that_python_reads_in_them():
    rng = random.Random(0)
    texts = {"".join(rng.choices("0011223789+-.e x", k=rng.randint(1, 6))) for _ in range(5000)}
    texts |= {f"{rng.random() * 10 ** rng.randrange(20):.{rng.randrange(18)}f}" for _ in range(2000)}
    column = column_of([*texts, "-0", "-0.0", "9007199254740993", "1e999", "2024-03-09", "1" * 20 + "é", "1" * 300])

    numbers, codes = column.numeric_texts

    read = {code: sort_keys.read_number(column.key(code)[1:].decode("latin-1")) for code in range(column.count)}
    expected = sorted((sort_keys.number_key(number), code) for code, number in read.items() if number is not None)
    assert numbers.pieces() == [key for key, _ in expected]
    assert sorted(zip(numbers.pieces(), codes.tolist(), strict=True)) == expected


@pytest.mark.parametrize("count", [0, 1, 5, 400])
def test_ascending_keys_are_located_as_bisection_finds_them(count):
    rng = random.Random(count)
    column = column_of(rng.sample(range(300), 150))
    held = column.keys.pieces()
    wanted = sorted(sort_keys.number_key(rng.randrange(-5, 305)) for _ in range(count))

    for after, place in (False, bisect_left), (True, bisect_right):
        assert column.locate(Strings.of_bytes(wanted), after).tolist() == [place(held, key) for key in wanted]


def test_values_decode_together_as_they_do_alone():
    values = [0, -3, 2.5, -1e-9, 2**53 - 1, 2**53 + 1, 1e300, 10**30, "Ab", "ab", True, "x" * 300]
    encoded = [sort_keys.encode(value) for value in values]

    together = sort_keys.decode_all(*(Strings.of_bytes(part) for part in zip(*encoded, strict=True)))

    assert list(map(repr, together)) == [repr(sort_keys.decode(*each)) for each in encoded]


@pytest.mark.parametrize("seed", range(5))
def test_a_guard_agrees_with_plain_comparisons_of_texts(seed):
    rng = random.Random(seed)

    def text():
        return "".join(rng.choices("aAbB", k=rng.randint(1, 3)))

    held = [[text() for _ in range(rng.randrange(4))] for _ in range(200)]
    snapshot = snapshot_of({f"{n:03}": {"v": values} for n, values in enumerate(held)})
    tests = {
        "= {0}": lambda value, a, b: value == a,
        "IN [{0}, {1}]": lambda value, a, b: value in (a, b),
        "CONTAINS {0}": lambda value, a, b: a in value,
        "STARTS WITH {0}": lambda value, a, b: value.startswith(a),
        "< {0}": lambda value, a, b: value < a,
        "{0} TO {1}": lambda value, a, b: a <= value <= b,
    }
    for form, test in list(tests.items()) * 10:
        a, b = text(), text()
        exact = np.array([any(test(value, a, b) for value in values) for values in held])
        folded = np.array([any(test(value.lower(), a.lower(), b.lower()) for value in values) for values in held])
        condition = f"v {form.format(a, b)}"
        assert np.array_equal(visible_rows(snapshot, condition), exact & folded), condition
        assert np.array_equal(visible_rows(snapshot, f"NOT {condition}"), ~exact & ~folded), condition


def likeness(left, right):
    lengths = [0] * (len(right) + 1)
    for letter in left:
        before = lengths.copy()
        for at, other in enumerate(right):
            lengths[at + 1] = before[at] + 1 if letter == other else max(before[at + 1], lengths[at])
    return 2 * lengths[-1] / (len(left) + len(right))


@pytest.mark.parametrize("length", [1, 8, 63, 64, 65, 150])
def test_the_nearest_name_has_the_longest_common_subsequence(length):
    rng = random.Random(length)
    name, *names = ("".join(rng.choices("abcd", k=length + rng.randrange(3) * bool(n))) for n in range(20))
    snapshot = snapshot_of({"1": dict.fromkeys(names[:10], 1)}, {"2": dict.fromkeys(names[10:], 1)})

    assert repr(min(names, key=lambda each: (-likeness(name, each), each))) in suggestion(snapshot, name.upper(), None)


def test_a_near_name_is_found_among_thousands():
    assert (
        did_you_mean("prise", [*(f"{n} {'long name ' * 50}" for n in range(3000)), "price"]) == " Did you mean 'price'?"
    )


def test_long_steps_do_not_start_when_the_budget_is_short():
    snapshot = snapshot_of({str(n): {"price": f"{n}.5"} for n in range(20_000)})
    for step in lambda: passing(snapshot, "price < 20"), lambda: parse(f"id IN {list(range(5000))}"):
        with pytest.raises(OverBudget), Budget(5_000_000):
            step()

    assert passing(snapshot, "price < 20").sum() == 20
