"""Near-duplicates: documents that share nearly all their words.

MinHash with banding (Broder; Indyk and Motwani) proposes pairs, and each is checked by the Jaccard similarity of the
two sets of words. Being close in the latent space would only show a common subject.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clsi.kernels.compiled import inlined, kernel
from clsi_server.arrays import Floats, Ints, Offsets, frozen, offsets_of, take_runs
from clsi_server.budget import spend
from clsi_server.explore.tokens import read_tokens
from clsi_server.index import Snapshot

DOCUMENTS_READ = 250_000
WORDS_READ = 30_000_000

# One pass over the words takes this many hashes, which fill a few vector registers.
_HASHES = 32
_MOST_PASSES = 4
_MISSED = 0.01

# In a crowded bucket a document is compared with only this many before it, so the work stays linear.
_COMPARISONS = 4

Hashes = NDArray[np.uint32]


@dataclass(frozen=True, eq=False)
class Groups:
    """Numbered from the largest down, and among equals from the most alike."""

    members: Ints  # rows, one group after another
    offsets: Offsets
    similarities: Floats  # each document of a group is at least so alike to another of them
    sampled: bool  # some rows went unread

    def __len__(self) -> int:
        return len(self.similarities)

    def rows(self, group: int) -> Ints:
        return self.members[self.offsets[group] : self.offsets[group + 1]]

    def holding(self, row: int) -> list[int]:
        """The group that the row is in, if any."""
        return list(self.offsets.searchsorted(np.flatnonzero(self.members == row), "right") - 1)


def find_duplicates(snapshot: Snapshot, rows: Ints, threshold: float) -> Groups:
    chosen = _within_budget(snapshot, rows)
    tokens = read_tokens(snapshot, chosen, WORDS_READ)
    roots, weakest = _join_alike(frozen(tokens.shared_words()), frozen(tokens.offsets), threshold)
    sizes = np.bincount(roots, minlength=len(roots))
    leaders = np.flatnonzero(sizes > 1)
    leaders = leaders[np.lexsort((-weakest[leaders], -sizes[leaders]))]
    members, offsets = take_runs(chosen[roots.argsort(kind="stable")], offsets_of(sizes), leaders)
    return Groups(members, offsets, weakest[leaders], len(chosen) < len(rows))


def _within_budget(snapshot: Snapshot, rows: Ints) -> Ints:
    """The rows, or as many as may be read. A random sample would split most pairs, so it takes whole vector lists."""
    lists, words = np.zeros(snapshot.size, np.int32), np.zeros(snapshot.size, np.int64)
    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        vectors, batch, own = segment.vectors, segment.batch, slice(start, start + len(segment))
        lists[own] = np.repeat(np.arange(len(vectors.offsets) - 1), np.diff(vectors.offsets))[vectors.slots]
        words[own] = np.maximum(batch.forward.heads(batch.rows()) - 1, 0)  # and one for each text after the first
    order = lists[rows].argsort(kind="stable")[:DOCUMENTS_READ]
    return rows[np.sort(order[words[rows[order]].cumsum() <= WORDS_READ])]


def _join_alike(words: Ints, offsets: Offsets, threshold: float) -> tuple[Ints, Floats]:
    """Union-find: each document's root, and for each root the lowest similarity among the pairs that were joined."""
    rng, count = np.random.default_rng(0), len(offsets) - 1
    # Drawn for the words in use alone, since the others may differ from process to process.
    used = np.zeros(words.max(initial=0) + 1, np.bool_)
    used[words] = True
    hashes = np.zeros(len(used), np.uint32)
    hashes[used] = rng.integers(2**32, size=np.count_nonzero(used), dtype=np.uint32)

    roots, weakest = np.arange(count, dtype=np.int32), np.ones(count, np.float32)
    non_empty, marks = np.flatnonzero(np.diff(offsets)), np.zeros(len(used), np.uint8)
    width, passes = _banding(threshold)
    for _ in range(passes):
        factors = rng.integers(2**32, size=_HASHES, dtype=np.uint32) | np.uint32(1)
        for keys in _band_keys(words, offsets, hashes, factors, width):
            spend()
            buckets = np.sort(keys[non_empty].astype(np.int64) << 31 | non_empty)
            _join_buckets(buckets, words, offsets, threshold, marks, roots, weakest)
    while not np.array_equal(roots[roots], roots):
        roots = roots[roots]
    return roots, weakest


def _banding(threshold: float) -> tuple[int, int]:
    """The widest bands, and the number of passes, that miss few enough of the pairs right at the threshold."""
    for width in range(_HASHES // 2, 0, -1):
        missed = (1 - threshold**width) ** (_HASHES // width)
        passes = math.ceil(math.log(_MISSED) / math.log(missed)) if missed > _MISSED else 1
        if passes <= _MOST_PASSES:
            break
    return width, passes


@kernel
def _band_keys(words: Ints, offsets: Offsets, hashes: Hashes, factors: Hashes, width: int) -> Hashes:
    """(bands, documents): a hash of each `width` of a document's least hashes."""
    keys = np.empty((_HASHES // width, len(offsets) - 1), np.uint32)
    least = np.empty(len(factors), np.uint32)
    for document in range(len(offsets) - 1):
        for j in range(len(factors)):
            least[j] = 0xFFFFFFFF
        for position in range(offsets[document], offsets[document + 1]):
            value = hashes[np.uint32(words[np.uintp(position)])]
            for j in range(len(factors)):
                least[j] = min(least[j], np.uint32(value * factors[j]))
        for band in range(len(keys)):
            key = 0
            for j in range(band * width, (band + 1) * width):
                key = (key + least[j]) * 0x2545F4914F6CDD1D
            keys[band, document] = key >> 32
    return keys


@kernel
def _join_buckets(
    buckets: Offsets,
    words: Ints,
    offsets: Offsets,
    threshold: float,
    marks: NDArray[np.uint8],
    roots: Ints,
    weakest: Floats,
) -> None:
    """Join the groups of documents that share a bucket and pass the check. An entry is `key << 31 | document`."""
    for i in range(len(buckets)):
        for j in range(max(i - _COMPARISONS, 0), i):
            if buckets[i] >> 31 != buckets[j] >> 31:
                continue
            a, b = buckets[i] & 0x7FFFFFFF, buckets[j] & 0x7FFFFFFF
            one, other = _root(roots, a), _root(roots, b)
            if one != other:
                similarity = _jaccard(words[offsets[a] : offsets[a + 1]], words[offsets[b] : offsets[b + 1]], marks)
                if similarity >= threshold:
                    roots[max(one, other)] = min(one, other)
                    weakest[min(one, other)] = min(weakest[one], weakest[other], similarity)


@inlined
def _root(roots: Ints, document: int) -> int:
    while roots[document] != document:
        roots[document] = roots[roots[document]]
        document = roots[document]
    return document


@inlined
def _jaccard(first: Ints, second: Ints, marks: NDArray[np.uint8]) -> float:
    """`marks` has a zero for each word, before and after."""
    either = both = 0
    for word in first:
        either += marks[word] == 0
        marks[word] = 1
    for word in second:
        either += marks[word] == 0
        both += marks[word] == 1
        marks[word] = 2
    for word in first:
        marks[word] = 0
    for word in second:
        marks[word] = 0
    return both / either
