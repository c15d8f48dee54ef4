"""Correcting a word that the collection lacks."""

from rapidfuzz import process
from rapidfuzz.distance import OSA

from clsi_server.arrays import Mask
from clsi_server.index import Snapshot
from clsi_server.search.terms import Terms


def correct(snapshot: Snapshot, word: str, visible: Mask | None) -> str | None:
    """The commonest word, of a live and visible document, that is one edit away."""
    if len(word) < 5 or not word.isalpha():
        return None
    near: set[str] = set()
    for segment in snapshot.segments:
        words = segment.batch.words
        span = words.starting_with(word[0])
        choices = [words[at] for at in span]
        near.update(match for match, _, _ in process.extract_iter(word, choices, scorer=OSA.distance, score_cutoff=1))
    ordered = sorted(filter(str.isalpha, near))
    frequencies = Terms.look_up(snapshot, snapshot.model.lexicon.analyser.terms(ordered), visible).frequencies
    return ordered[frequencies.index(max(frequencies))] if any(frequencies) else None
