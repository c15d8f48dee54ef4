"""Filters, facets, sorting and distinct as docs/filters.md states them, in plain Python on whole documents."""

import json
import math
import operator
import re
import unicodedata
from collections import Counter
from datetime import UTC, datetime, timedelta

WORDS = ["red", "green", "blue", "lamp", "chair", "table", "oak", "steel", "glass", "wool"]
PROSE = "One long line that no column keeps whole, and that goes on " + "and on " * 30
NUMBERS = [0, -1, 1, 2, 10, 10.0, 10.5, -0.25, 2**53, 2**53 + 1, -(2**53) - 1, 10**30, 10**30 + 1, 1e300]
TEXTS = [
    "a",
    "A",
    "ab",
    "b c",
    "AND",
    "it's",
    'say "hi"',
    "back\\slash",
    "é",
    "E\u0301",
    "z",
    "10",
    "9",
    "1.50",
    "true",
]
MOMENTS = ["2020-01-31", "2020-01-31T00:00:00Z", "2020-01-31T23:30:00-02:00", "2020-02-01T01:30:00+00:00"]
MOMENTS += ["2020-02-01", "2020-01-31 12:00", "2020-01-31T12:00:00.250Z", "2019-12-31T23:59:59Z"]
POOLS = {
    "n": list(range(8)),
    "price": [cents / 4 for cents in range(1200)],
    "mixed": [*NUMBERS, *TEXTS, True, False],
    "tags": TEXTS,
    "when": MOMENTS,
    "a.b": [1, 2, "x"],
    "two words": TEXTS[:4],
    "rare": [1, "a"],
}
COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def random_document(rng, id):
    document = {"id": id, "text": " ".join(rng.sample(WORDS, 3)), "n": rng.choice(POOLS["n"])}
    for name in ["price", "when", "two words"]:
        if rng.random() < 0.8:
            document[name] = rng.choice(POOLS[name]) if rng.random() < 0.95 else None
    if rng.random() < 0.8:
        document["tags"] = rng.choices([*TEXTS, None, ""], k=rng.randrange(4))
    if rng.random() < 0.9:
        several = rng.choices(POOLS["mixed"], k=2)
        document["mixed"] = rng.choice([*POOLS["mixed"], several, [several], None, "", [], {}, {"x": 1}])
    value = rng.choice(POOLS["a.b"])
    document |= rng.choice([{"a": {"b": value}}, {"a.b": value}, {"a": [{"b": value}, {"b": 2}]}, {"a": {}}])
    if rng.random() < 0.01:
        document["rare"] = rng.choice([1, "a", [1, "a"]])
    if rng.random() < 0.3:
        document["note"] = rng.choice([PROSE + "Ab", PROSE + "b c", "ab", "One"])
    if rng.random() < 0.7:
        document["_geo"] = {"lat": rng.uniform(-80, 80), "lng": rng.choice([float, str])(rng.uniform(-180, 180))}
    return document


def found(document, path):
    """Everything that stands at a path."""
    if isinstance(document, list):
        return [value for item in document for value in found(item, path)]
    if not isinstance(document, dict):
        return []
    inner = [found(value, path[len(name) + 1 :]) for name, value in document.items() if path.startswith(name + ".")]
    return [value for values in inner for value in values] + ([document[path]] if path in document else [])


def scalars(document, path):
    def items(value):
        if isinstance(value, list):
            return [scalar for item in value for scalar in items(item)]
        return [] if value in (None, "") or isinstance(value, dict) else [value]

    return items(found(document, path))


def moment(text):
    parsed = datetime.fromisoformat(text)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def standing(value):
    """Equal for equal values, and ordered as a sort orders them."""
    if value in MOMENTS:
        return 1, moment(value)
    if isinstance(value, bool | str):
        return 1, unicodedata.normalize("NFKD", str(value)).casefold().strip()
    return 0, value


def as_number(value):
    if isinstance(value, str):
        return json.loads(value) if re.fullmatch(r"[\d.]+", value) else None
    return None if isinstance(value, bool) else value


def equals(value, literal):
    if literal in MOMENTS:
        return compares(value, ">=", literal) and compares(value, "<=", literal)
    if standing(value)[0] == 0:
        return value == as_number(literal)
    return standing(value) == standing(str(literal))


def compares(value, sign, literal):
    if literal in MOMENTS:
        day = timedelta(days=1, microseconds=-1) if len(literal) == 10 and sign in ("<=", ">") else timedelta()
        return COMPARISONS[sign](moment(value), moment(literal) + day)
    if as_number(literal) is not None:
        return as_number(value) is not None and COMPARISONS[sign](as_number(value), as_number(literal))
    return standing(value)[0] == 1 and COMPARISONS[sign](standing(value), standing(literal))


def metres(document, latitude, longitude):
    """By the spherical law of cosines; None without a point."""
    if "_geo" not in document:
        return None
    here, there = math.radians(latitude), math.radians(document["_geo"]["lat"])
    across = math.cos(math.radians(float(document["_geo"]["lng"]) - longitude))
    return 6_371_000 * math.acos(math.sin(here) * math.sin(there) + math.cos(here) * math.cos(there) * across)


def written(value):
    text = str(value)
    return text if re.fullmatch(r"[\w.:+-]+", text) else json.dumps(text, ensure_ascii=False)


def random_filter(rng, depth=2):
    """A filter's text, and the function that says whether a document passes it."""
    if depth == 0 or rng.random() < 0.3:
        text, test = _random_condition(rng)
    else:
        texts, tests = zip(*(random_filter(rng, depth - 1) for _ in range(rng.randint(2, 3))), strict=True)
        word, combine = rng.choice([(" AND ", all), (" OR ", any), (" or ", any)])
        text, test = f"({word.join(texts)})", lambda document: combine(each(document) for each in tests)
    return (f"NOT {text}", lambda document: not test(document)) if rng.random() < 0.25 else (text, test)


def _random_condition(rng):
    name = rng.choice(list(POOLS))
    a, b, *more = rng.choices(POOLS[name], k=rng.choice([2, 3, 25]))
    sign, field = rng.choice(list(COMPARISONS)), written(name)
    part = rng.choice(["a", "B C", "one long", PROSE[:70]])
    lat, lng, radius = rng.randint(-70, 30), rng.randint(-180, 180), rng.randint(0, 9_000_000)
    east = (lng + 300) % 360 - 180

    def some(test, path=name):
        return lambda document: any(map(test, scalars(document, path)))

    def none(test):
        return lambda document: not some(test)(document)

    def in_box(document):
        point = document.get("_geo")
        return bool(point) and lat <= point["lat"] <= lat + 50 and (float(point["lng"]) - lng) % 360 <= 120

    listed = ", ".join(map(written, more))
    choices = [
        (f"{field} = {written(a)}", some(lambda value: equals(value, a))),
        (f"{field}!={written(a)}", none(lambda value: equals(value, a))),
        (f"{field} {sign} {written(a)}", some(lambda value: compares(value, sign, a))),
        (f"{field} IN [{listed}]", some(lambda value: any(equals(value, item) for item in more))),
        (f"{field} NOT IN [{listed}]", none(lambda value: any(equals(value, item) for item in more))),
        (f"{field} EXISTS", lambda document: bool(found(document, name))),
        (f"{field} IS NOT NULL", lambda document: None not in found(document, name)),
        (f"{field} IS EMPTY", lambda document: any(value in ("", [], {}) for value in found(document, name))),
        (f"note CONTAINS '{part}'", some(lambda value: part.lower() in value.lower(), "note")),
        (f"note STARTS WITH '{part}'", some(lambda value: value.lower().startswith(part.lower()), "note")),
        (f"note = '{PROSE}Ab'", some(lambda value: value == PROSE + "Ab", "note")),
        (f"_geoRadius({lat}, {lng}, {radius})", lambda d: "_geo" in d and metres(d, lat, lng) <= radius),
        (f"_geoBoundingBox([{lat + 50}, {east}], [{lat}, {lng}])", in_box),
    ]
    if (as_number(a) is None) == (as_number(b) is None):
        within = some(lambda value: compares(value, ">=", a) and compares(value, "<=", b))
        choices.append((f"{field} {written(a)} TO {written(b)}", within))
    return rng.choice(choices)


def random_sort(rng):
    names = rng.sample([*POOLS, "_geoPoint(10,-20.5)"], rng.randint(1, 3))
    return [f"{name}:{rng.choice(['asc', 'desc'])}" for name in names]


def in_order(documents, sort):
    """Ties keep the order given."""
    for name, direction in (key.split(":") for key in reversed(sort)):
        descending = direction == "desc"
        if name.startswith("_geo"):
            values = [metres(document, 10, -20.5) for document in documents]
        else:
            pick = max if descending else min
            values = [pick(map(standing, scalars(document, name)), default=None) for document in documents]
        pairs = list(zip(values, documents, strict=True))
        held = sorted((pair for pair in pairs if pair[0] is not None), key=lambda pair: pair[0], reverse=descending)
        documents = [document for _, document in held + [pair for pair in pairs if pair[0] is None]]
    return documents


def collapsed(documents, name):
    """The first document of each value."""
    firsts = {}
    for document in documents:
        firsts.setdefault(min(map(standing, scalars(document, name)), default=document["id"]), document)
    return list(firsts.values())


def check_facet(facet, documents, name, limit, distinct=None):
    values = [scalars(document, name) for document in documents]
    groups = [min(map(standing, scalars(each, distinct or "")), default=at) for at, each in enumerate(documents)]
    pairs = {(standing(value), group) for held, group in zip(values, groups, strict=True) for value in held}
    counts = Counter(value for value, _ in pairs)
    expected = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    assert [(standing(item["value"]), item["count"]) for item in facet["values"]] == expected[:limit]
    assert {item["value"] for item in facet["values"]} <= {value for held in values for value in held}
    assert facet["truncated"] == (len(expected) > limit)
    numbers = [value for kind, value in counts if kind == 0]
    assert (facet.get("min"), facet.get("max")) == (min(numbers, default=None), max(numbers, default=None))
