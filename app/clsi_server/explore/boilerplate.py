"""What topics, terms and trees leave out, because it says nothing of a subject.

It is judged from a sample of the generation, so every process finds the same, and later writes change nothing.
"""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import msgspec
import numpy as np

from clsi_server.arrays import Ints
from clsi_server.budget import spend
from clsi_server.explore.sampling import sample_mask
from clsi_server.index import Generation, Snapshot
from clsi_server.index.flatten import flatten
from clsi_server.index.searchable import Searchable
from clsi_server.strings import Strings
from clsi_server.text import EXTRAS, latent, split_texts

_DOCUMENTS, _BYTES = 200, 2_000_000
# Fewer documents than this may share their words by chance.
_ENOUGH = 30

# A field is a template if half of its words are in half of its documents. A long text always has many such words.
_TEMPLATE_SHARE, _LONGEST_TEMPLATE = 0.5, 200
# In the other fields, a term of this share of the documents tells none apart.
_EVERYWHERE = 0.75

# A slug or an address has no spaces, and three or more parts. Unlike a tag, it seldom repeats.
_SLUG = re.compile(r"[^\s_/-]*+(?:[_/-]++[^\s_/-]*+){2,}", re.ASCII)
_MOSTLY = 0.8
# This weighs a field by its name alone: below 1 for `url`, `slug` and the like.
_BY_NAME = Searchable({}, automatic=True)


@dataclass(frozen=True, eq=False)
class Boilerplate:
    fields: frozenset[str]
    terms: Ints  # of the latent space


_found: WeakKeyDictionary[Generation, Boilerplate] = WeakKeyDictionary()


def boilerplate_of(snapshot: Snapshot) -> Boilerplate:
    generation = snapshot.generation
    if generation not in _found:
        _found[generation] = _find(Snapshot.of(generation, 0))
    return _found[generation]


def _find(snapshot: Snapshot) -> Boilerplate:
    documents = _sample(snapshot)
    texts: dict[str, list[tuple[int, str]]] = {}
    for name, field in flatten(documents).items():
        held = [(row, value) for row, value in zip(field.rows, field.values, strict=True) if type(value) is str]
        if held and snapshot.model.lexicon.searchable.weight(name):
            texts[name] = held
    terms = _terms_by_field(snapshot, texts)
    fields = {
        name
        for name, held in texts.items()
        if _holds_slugs(name, [text for _, text in held]) or (name != snapshot.title and _is_template(terms[name]))
    }
    if not any(terms[name] for name in texts.keys() - fields):
        fields = set()
    held_terms = {(row, term) for name in texts.keys() - fields for row, own in terms[name].items() for term in own}
    frequencies = Counter(term for _, term in held_terms)
    least = max(_EVERYWHERE * len(documents), _ENOUGH)
    everywhere = [term for term, frequency in frequencies.items() if frequency >= least]
    places = snapshot.model.space.terms.find(Strings.of(everywhere if len(everywhere) < len(frequencies) else []))
    return Boilerplate(frozenset(fields), places[places >= 0])


def _sample(snapshot: Snapshot) -> list[dict[str, object]]:
    documents, room = [], _BYTES
    # Shuffled, since the room may run out, and rows are in the order of their ids.
    for row in np.random.default_rng(0).permutation(sample_mask(snapshot.live, _DOCUMENTS)).tolist():
        spend()
        segment, local = snapshot.locate(row)
        if (size := segment.batch.bodies.sizes.item(local)) <= room:
            documents.append(msgspec.json.decode(snapshot.body(row)))
            room -= size
    return documents


def _terms_by_field(
    snapshot: Snapshot, texts: dict[str, list[tuple[int, str]]]
) -> defaultdict[str, dict[int, list[str]]]:
    """Each field's terms in each document, less stop words and numbers."""
    entries = [(name, row, text) for name, held in texts.items() for row, text in held]
    split = split_texts([text for _, _, text in entries])
    words = split.words.tolist()
    terms = snapshot.model.lexicon.analyser.terms(words)
    wanted = latent(terms) & np.array([not word.startswith(EXTRAS) and not word[0].isdigit() for word in words], bool)
    found: defaultdict[str, dict[int, list[str]]] = defaultdict(dict)
    for at, (name, row, _) in enumerate(entries):
        spend()
        tokens = split.tokens[split.offsets[at] : split.offsets[at + 1]]
        if own := [terms[word] for word in tokens[wanted[tokens]].tolist()]:
            found[name].setdefault(row, []).extend(own)
    return found


def _holds_slugs(name: str, texts: list[str]) -> bool:
    slugs = {text for text in texts if _SLUG.fullmatch(text)}
    return _BY_NAME.weight(name) < 1 or len(slugs) >= _MOSTLY * len(texts)


def _is_template(documents: dict[int, list[str]]) -> bool:
    occurrences = Counter(term for terms in documents.values() for term in terms)
    if len(documents) < _ENOUGH or occurrences.total() > _LONGEST_TEMPLATE * len(documents):
        return False
    frequencies = Counter(term for terms in documents.values() for term in set(terms))
    usual = (term for term, frequency in frequencies.items() if frequency > _TEMPLATE_SHARE * len(documents))
    return sum(map(occurrences.__getitem__, usual)) >= _TEMPLATE_SHARE * occurrences.total()
