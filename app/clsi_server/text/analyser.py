"""From words to terms: stop words, stems and synonyms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from clsi_server.arrays import Mask
from clsi_server.lazy import lazy
from clsi_server.text.languages import stop_words_of
from clsi_server.text.spelling import without_umlauts
from clsi_server.text.splitter import JOINED, NUMBER, PART, Word, split
from clsi_server.text.stemming import DOMAINS, stemmer

# Starts the term of a stop word.
STOP = "\x02"
# Starts the term of a group of synonyms, which goes on with its members.
CONCEPT = "\x03"
_LONGEST_CONCEPT = 200
_NOT_LATENT = frozenset(DOMAINS.values())
_MARKERS = JOINED + PART

Terms = tuple[str, ...]


@dataclass(frozen=True)
class Analyser:
    """Maps words to terms. `stop_words` replaces the language's own; each group of `synonyms` is one concept."""

    language: str
    stop_words: Sequence[str] | None = None
    synonyms: Sequence[Sequence[str]] = ()

    def terms(self, words: Sequence[str]) -> list[str]:
        """One term for each word. A joined word or a part has the term that it would have as a plain word."""
        terms = self._stems(words)
        concepts = self._concept_of_stem
        return [concepts.get(term, term) for term in terms] if concepts else terms

    @lazy
    def phrases(self) -> list[tuple[Terms, str]]:
        """Terms which, standing in a row, also count as a concept.

        These are the synonyms of several words, and the words that are in several groups. Merging such groups would
        make a shore a lender by way of "bank", and most of a thesaurus one concept.
        """
        direct = self._concept_of_stem
        return [
            (tuple(direct.get(stem, stem) for stem in member), concept)
            for member, concepts in self._concepts_of_member.items()
            if len(member) > 1 or len(concepts) > 1
            for concept in concepts
        ]

    def _stems(self, words: Sequence[str]) -> list[str]:
        stopped, stem, terms = self.stopped, stemmer(self.language), []
        for marked in words:
            word = marked.lstrip(_MARKERS)
            # A word that kept its capitals only tells IT from it. As a stop word, it adds to no length and no basis.
            # Nor does a JSON number, which also sorts before the small letters.
            is_stop = word in stopped or (word < "[" and (word >= "A" or word[:1] == NUMBER))
            terms.append(STOP + word if is_stop else stem(word))
        return terms

    @lazy
    def stopped(self) -> frozenset[str]:
        if self.stop_words is None:
            return stop_words_of(self.language)
        return frozenset(word for entry in self.stop_words for word in _stop_words_in(entry))

    @lazy
    def _concepts_of_member(self) -> dict[Terms, list[str]]:
        groups: dict[frozenset[Terms], str] = {}
        for group in self.synonyms:
            members = frozenset(tuple(self._stems(words)) for words in map(_words_of, group) if words)
            if len(members) > 1:
                groups.setdefault(members, _concept(group, len(groups)))
        concepts = defaultdict(list)
        for members, concept in groups.items():
            for member in sorted(members):
                concepts[member].append(concept)
        return concepts

    @lazy
    def _concept_of_stem(self) -> dict[str, str]:
        return {
            member[0]: concepts[0]
            for member, concepts in self._concepts_of_member.items()
            if len(member) == len(concepts) == 1
        }


def latent(terms: Sequence[str]) -> Mask:
    """Which terms may enter the basis: not stop words, flags, URLs or e-mail addresses, which name no subject."""
    return np.array(
        [not (term.startswith((STOP, "-", "//")) or "@" in term or term in _NOT_LATENT) for term in terms], np.bool_
    )


def _concept(group: Sequence[str], number: int) -> str:
    """A group's term. Each member repeats it, so a long one is cut, and kept distinct by the group's number."""
    members = ", ".join(group)
    return CONCEPT + (members if len(members) <= _LONGEST_CONCEPT else f"{members[:_LONGEST_CONCEPT]}… ({number})")


def _words_of(entry: str) -> list[str]:
    """The words that an entry of a user's list stands for: one that covers it all (wi-fi), else its plain ones."""
    words = split(entry)
    plain = [word for word in words if word.text[0] not in _MARKERS]
    wholes = [word for word in words if word.text[0] == JOINED and _covers(word, plain)]
    return [wholes[-1].text[1:]] if wholes else [word.text for word in plain]


def _covers(word: Word, plain: list[Word]) -> bool:
    """Whether a joined word stands for all the plain ones, and is more than another spelling of a single one."""
    is_more = len(plain) > 1 or word.start < plain[0].start
    return is_more and word.start <= plain[0].start and word.end >= plain[-1].end


def _stop_words_in(entry: str) -> list[str]:
    """The words that an entry stands for, and their spellings without umlauts."""
    return _words_of(entry) if entry.isascii() else _words_of(entry) + _words_of(without_umlauts(entry))
