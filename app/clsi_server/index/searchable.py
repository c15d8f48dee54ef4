"""Which fields are searched, how much a word counts in each, and which one is the title."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Ints, Mask, evenly, frozen
from clsi_server.budget import spend
from clsi_server.index.batch import Batch
from clsi_server.index.flatten import Leaves
from clsi_server.index.saturation import COUNT_UNIT
from clsi_server.lazy import lazy
from clsi_server.strings import Strings
from clsi_server.text import JOINED

_TITLE = 2.0
_TITLE_NAMES = {"title", "name", "headline", "heading", "subject"}
# A link mostly repeats the title's words, which should not count again.
_LINK = 0.25
_LINK_NAMES = {"url", "uri", "href", "src", "slug", "permalink"}
_PICTURE = re.compile(JOINED + r"//.*\.(jpe?g|png|gif|webp|avif|svg)\b")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_LONGEST_NAME = 1000  # that a setting can give
_TITLE_WORDS = 1.5, 15  # the least and the most, on average

# A field is judged by the first words of the first texts of a sample of documents, if it has enough of them.
_ROWS, _TEXTS, _WORDS = 400, 200, 50
_ENOUGH = 30
_MOSTLY = 0.8

# Values repeat if fewer than this share are distinct.
_REPEATING = 0.25
# Such a field keeps its full weight if its typical value is in at most one document in e².
_INFORMATIVE = 2.0
_LEAST = 1 / 16

# Names of the field that is shown as the title, best first. The first two mean a title in any document that has them.
_SHOWN_NAMES = "title|headline", "name|heading", ".*(title|name)", "subject|label|question"
_ID_OR_LINK = re.compile(
    rf"(^|[._ -])(id|objectid|uuid|{'|'.join(sorted(_LINK_NAMES))}|thumbnail|_geo)($|[._ -])", re.I
)
_TITLE_CHARACTERS = 120  # at most, on average

Text = tuple[int, ...]


@dataclass(frozen=True)
class Searchable:
    """Fields' weights: the user's, or those chosen at a rebuild, which later fields join by their names."""

    weights: dict[str, float]
    automatic: bool
    title: str | None = None  # the field that names a document, from `choose_title`
    titles_of: "Searchable | None" = None  # whose title fields to keep, whatever the weights here

    def weight(self, field: str) -> float:
        if self.automatic:
            return self.weights.get(field, _by_name(field))
        field = field[: _LONGEST_NAME + 1]
        while field and field not in self.weights:
            field = field.rpartition(".")[0]
        return self.weights.get(field, 0.0)

    def is_title(self, field: str) -> bool:
        """Whether a searched field is the title, or is weighted as one, as some documents may have another."""
        weight = self.weight(field)
        if self.titles_of:
            return weight > 0 and self.titles_of.is_title(field)
        named = _by_name(field) == _TITLE and weight >= min(self.heaviest, _TITLE)
        return weight > 0 and (field == self.title or named or weight == self.heaviest > 1)

    def of_fields(self, fields: Strings) -> tuple[Ints, Mask]:
        """Each field's weight in sixteenths, and which of them are titles."""
        spend(5000 * len(fields))
        names = fields.tolist()
        weights = np.array([math.ceil(self.weight(name) * COUNT_UNIT) for name in names], np.int32)
        return frozen(weights), frozen(np.fromiter(map(self.is_title, names), np.bool_))

    @lazy
    def heaviest(self) -> float:
        return float(max(self.weights.values(), default=0) or 1)


@dataclass(frozen=True)
class _Profile:
    """A field in the sample."""

    documents: int
    texts: int
    distinct: float  # share of the texts
    words: float  # in a text, on average
    letters: float  # share of the words that are made of letters
    information: float  # -log of the share of documents that have a text's value, on average
    pictures: bool  # the texts are addresses of pictures


def choose_searchable(batch: Batch, setting: dict[str, float] | None) -> Searchable:
    """With no setting, titles count twice, and a field of the same few values in most documents counts little."""
    if setting is not None:
        return Searchable(setting, automatic=False)
    # A field of nothing but numbers is searched, but is no title whatever its name.
    weights = {
        field: _by_name(field) if has_strings else 1.0
        for field, has_strings in zip(batch.fields.tolist(), batch.have_strings.tolist(), strict=True)
        if has_strings or _by_name(field) == _TITLE
    }
    profiles = _profiles(batch)
    # Nobody looks for the address of a product's picture, and its words would complete what is typed.
    if others := {field: each for field, each in profiles.items() if not each.pictures}:
        weights, profiles = weights | dict.fromkeys(profiles.keys() - others.keys(), 0.0), others
    titles = {field: profile.distinct for field, profile in profiles.items() if weights[field] == _TITLE}
    # Beside `name`, an `event_name` that many documents share is no title.
    weights |= {field: 1.0 for field, distinct in titles.items() if distinct < _MOSTLY * max(titles.values())}
    repeating = {field: profile for field, profile in profiles.items() if profile.distinct < _REPEATING}
    if len(repeating) < len(profiles):
        for field, profile in repeating.items():
            weights[field] = round(max(min((profile.information / _INFORMATIVE) ** 2, weights[field], 1.0), _LEAST), 4)
    if _TITLE not in weights.values() and (title := _likely_title(profiles)):
        weights[title] = _TITLE
    return Searchable(weights, automatic=True)


def choose_title(sample: Mapping[str, Leaves], documents: int, searchable: Searchable) -> str | None:
    """The field to show as a document's title: one short text that most sampled documents have, and few share.

    The best name wins, then the greatest weight. The longest text is the body, unless it is named like a title.
    """
    lengths, candidates = {}, []
    for field, held in sample.items():
        texts = [value for value in held.values if type(value) is str]
        if 2 * len(texts) >= documents and not _ID_OR_LINK.search(field):
            lengths[field] = sum(map(len, texts)) / len(texts)
            if len(set(held.rows)) == len(held.rows) and 2 * len(set(texts)) > len(texts):
                candidates.append(field)
    longest = max(lengths.values(), default=0)
    short = (
        field
        for field in candidates
        if lengths[field] <= _TITLE_CHARACTERS and (lengths[field] < longest or _name_order(field) < len(_SHOWN_NAMES))
    )
    return min(short, key=lambda field: (_name_order(field), -searchable.weight(field)), default=None)


def title_by_name(fields: Iterable[str], *, certain: bool = False) -> str | None:
    """The field that is named most like a title. With `certain`, `name` counts but `fileName` and `subject` do not."""
    named = (field for field in fields if _name_order(field) < (2 if certain else len(_SHOWN_NAMES)))
    return min(named, key=_name_order, default=None)


def _name_order(field: str) -> int:
    """The place of the field's name in `_SHOWN_NAMES`. Other names come after those, and nested fields last."""
    matches = [bool(re.fullmatch(names, field[-_LONGEST_NAME:], re.I)) for names in _SHOWN_NAMES]
    return [*matches, True].index(True) + len(_SHOWN_NAMES) * ("." in field)


def _by_name(field: str) -> float:
    """`title`, `product_name` and `pageTitle` are titles; but `author.name` names a part, not the whole document."""
    last = "".join(_NAME_PARTS.findall(field[-_LONGEST_NAME:])[-1:]).lower()
    if last in _TITLE_NAMES and ("." not in field or last == "title"):
        return _TITLE
    return _LINK if last in _LINK_NAMES else 1.0


def _likely_title(profiles: dict[str, _Profile]) -> str | None:
    """The field that gives nearly every document one short text of its own, beside a much longer one."""
    documents = max((profile.documents for profile in profiles.values()), default=0)
    longest = max((profile.words for profile in profiles.values()), default=0)
    fewest, most = _TITLE_WORDS
    likely = {
        field: profile.distinct
        for field, profile in profiles.items()
        if _by_name(field) != _LINK
        and profile.texts == profile.documents >= 0.9 * documents
        and min(profile.distinct, profile.letters) >= _MOSTLY
        and fewest <= profile.words <= min(most, longest / 2)
    }
    return max(likely, key=likely.__getitem__, default=None)


def _profiles(batch: Batch) -> dict[str, _Profile]:
    rows = evenly(len(batch), _ROWS).astype(np.int32)
    by_field: dict[int, list[tuple[int, Text]]] = defaultdict(list)
    for some, unpacked in batch.forward.chunks(rows):
        row_offsets, fields, text_offsets, tokens = (array.data for array in unpacked)
        are_strings = ~batch.are_numbers(unpacked)
        for row, first, end in zip(some.tolist(), row_offsets, row_offsets[1:], strict=False):
            for text in (first + np.flatnonzero(are_strings[first:end])[:_TEXTS]).tolist():
                if words := tuple(tokens[text_offsets[text] : text_offsets[text + 1]][:_WORDS]):
                    by_field[fields[text]].append((row, words))
    return {
        batch.fields[field]: _profile(batch, texts, len(rows))
        for field, texts in sorted(by_field.items())
        if len(texts) >= _ENOUGH
    }


def _profile(batch: Batch, texts: list[tuple[int, Text]], sampled: int) -> _Profile:
    holders = Counter(words for _, words in set(texts))
    joined = batch.joined
    plain = [word for _, words in texts[:_ENOUGH] for word in words if word >= joined]
    return _Profile(
        documents=len({row for row, _ in texts}),
        texts=len(texts),
        distinct=len(holders) / len(texts),
        words=len(plain) / _ENOUGH,
        letters=sum(not any(map(str.isdigit, batch.words[word])) for word in plain) / max(len(plain), 1),
        information=sum(count * math.log(sampled / count) for count in holders.values()) / holders.total(),
        pictures=all(_is_picture(batch, words) for _, words in texts[:_ENOUGH]),
    )


def _is_picture(batch: Batch, words: Text) -> bool:
    """An address is the last word of its own text, and its host is the first."""
    address = batch.words[words[-1]]
    return _PICTURE.match(address) is not None and address.startswith(f"{JOINED}//{batch.words[words[0]]}")
