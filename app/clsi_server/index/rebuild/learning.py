"""Learning a model from samples of a collection: first its lexicon, and then its space."""

import uuid
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from scipy import sparse

import clsi
from clsi.arrays import Sparse, sample_rows, unit_rows
from clsi.kernels.compiled import kernel
from clsi.neighbours import Centres, fit_centres, sample_size
from clsi.parallel import serial_blas
from clsi_server.arrays import Doubles, Floats, Ints, Mask, Offsets, evenly, frozen, numbering
from clsi_server.index.batch import Batch
from clsi_server.index.collocations import find_collocations
from clsi_server.index.counts import as_matrix
from clsi_server.index.flatten import Leaves, flatten
from clsi_server.index.merge import union
from clsi_server.index.model import Model, Space
from clsi_server.index.searchable import Searchable, choose_searchable, choose_title
from clsi_server.index.topicality import measure_spread, measure_topicality
from clsi_server.index.vocabulary import Lexicon, build_vocabulary
from clsi_server.settings import Settings
from clsi_server.strings import Strings
from clsi_server.text import Analyser, detect_language, latent, stop_words_of

# Up to this many documents, vectors are float32 and every search scans them all.
EXACT_DOCUMENTS = 20_000
_PARSED_DOCUMENTS = 200
_COLLOCATIONS = 5000


class Sample(NamedTuple):
    """Some documents of one segment, and their counts of the terms that they hold."""

    ids: Strings
    terms: Strings
    counts: Sparse


def sample_of(ids: Strings, terms: Strings, counts: Sparse) -> Sample:
    held = np.zeros(len(terms), np.bool_)
    held[counts.indices] = True
    return Sample(ids, terms.take(np.flatnonzero(held)), _kept(counts, held))


def choose_lexicon(batch: Batch, settings: Settings) -> Lexicon:
    rows = evenly(len(batch), _PARSED_DOCUMENTS).tolist()
    sample = flatten([msgspec.json.decode(batch.bodies.view(row)) for row in rows])
    searchable = choose_searchable(batch, settings.searchable)
    searchable = replace(searchable, title=choose_title(sample, len(rows), searchable))
    analyser = _choose_analyser(settings, _searched_texts(batch, sample, searchable))
    lexicon = Lexicon(analyser, searchable, tuple(analyser.phrases))
    if not settings.collocations:
        return lexicon
    vocabulary, weights = build_vocabulary(batch.words, lexicon), searchable.of_fields(batch.fields)[0]
    found = find_collocations(batch, vocabulary.terms, vocabulary.word_terms, weights, _COLLOCATIONS)
    return replace(lexicon, phrases=(*lexicon.phrases, *((pair, " ".join(pair)) for pair in found)))


def _choose_analyser(settings: Settings, sample: Sequence[str]) -> Analyser:
    """The stop words are listed in full and saved with the model, since a library's next release may change them."""
    language = detect_language(sample) if settings.language == "auto" else settings.language
    stop_words = sorted(stop_words_of(language)) if settings.stop_words is None else settings.stop_words
    return Analyser(language, stop_words, settings.synonyms)


def _searched_texts(batch: Batch, fields: dict[str, Leaves], searchable: Searchable) -> list[str]:
    """The searched text of each sampled document, as it was written."""
    texts: dict[int, list[str]] = {}
    for name in batch.fields.tolist():
        if name in fields and searchable.weight(name):
            for row, value in zip(fields[name].rows, fields[name].values, strict=True):
                if type(value) is str:
                    texts.setdefault(row, []).append(value[:1000])
    return [" ".join(parts)[:2000] for parts in texts.values()]


@serial_blas()
def learn(samples: list[Sample], size: int, lexicon: Lexicon, settings: Settings, executor: Executor | None) -> Model:
    """The model of a collection of `size` documents. The list is emptied, to free its counts."""
    rng = np.random.default_rng(settings.seed)
    terms, counts = _select_terms(*_joined(samples), size, settings)
    weighting = clsi.fit_weighting(counts, settings.weighting)
    matrix = weighting.documents(counts)
    lists, wanted = sample_size(size)
    sample = counts[sample_rows(counts.shape[0], wanted, rng)]
    spread = measure_spread(counts)
    frequencies = np.rint(spread.frequencies / spread.substance * size / max(counts.shape[0], 1)).astype(np.int32)
    del counts

    rank = clsi.choose_rank(matrix) if settings.rank == "auto" else settings.rank
    clusters = clsi.choose_clusters(matrix, rank) if settings.clusters == "auto" else settings.clusters
    choices: dict[str, Any] = settings.model_dump(include={"allocation", "refine", "seed"})
    basis = clsi.fit_basis(matrix, rank, clusters, executor=executor, **choices)
    space = Space(terms, weighting, frozen(basis.Q))
    energies = frozen(np.minimum(np.cumsum(basis.singular_values**2) / (basis.energy or 1), 1).astype(np.float32))

    centres = Centres(np.empty((0, space.rank), np.float32))
    if size > EXACT_DOCUMENTS and space.rank:
        units = np.concatenate([space.fold_in(sample)[0], _word_queries(space, spread.frequencies, wanted // 2, rng)])
        centres = fit_centres(units, min(lists, sample.shape[0]), rng)
    learnt = space, centres, basis.clusters, energies, measure_topicality(spread, matrix, basis)
    return Model(uuid.uuid4().hex, settings.of_model(), lexicon, *learnt, size, frozen(frequencies))


def _word_queries(space: Space, frequencies: Doubles, count: int, rng: np.random.Generator) -> Floats:
    """The unit vectors of some queries of one word.

    A query has few words, and lies far from most documents. Centres that have seen some find more of its neighbours.
    """
    odds = np.sqrt(frequencies)
    return unit_rows(space.basis[rng.choice(len(odds), count, p=odds / odds.sum())])


def _joined(samples: list[Sample]) -> tuple[Strings, Sparse]:
    """One matrix with its documents in id order, so that the model does not depend on the segments."""
    if len(samples) == 1:
        return samples.pop()[1:]
    terms, numbers = union([each.terms for each in samples])
    order = np.concatenate(union([each.ids for each in samples])[1]).argsort()
    parts = [_renumbered(each.counts, own, len(terms)) for each, own in zip(samples, numbers, strict=True)]
    samples.clear()
    counts = sparse.vstack(parts, format="csr")
    del parts
    counts = counts[order]
    counts.has_canonical_format = True
    return terms, counts


def _select_terms(terms: Strings, counts: Sparse, size: int, settings: Settings) -> tuple[Strings, Sparse]:
    """The terms that enter the basis, and the counts of them."""
    limits = [settings.min_df, settings.max_df]
    if counts.shape[0] < size:
        limits = [limit / size if isinstance(limit, int) else limit for limit in limits]
    wanted = latent(terms.tolist())
    wanted[wanted.copy()] = clsi.select_terms(_kept(counts, wanted), *limits)
    return terms.take(np.flatnonzero(wanted)), _kept(counts, wanted)


def _kept(counts: Sparse, wanted: Mask) -> Sparse:
    return _renumbered(counts, numbering(wanted), int(np.count_nonzero(wanted)))


def _renumbered(counts: Sparse, numbers: Ints, size: int) -> Sparse:
    """The counts over `size` terms. `numbers` ascends, but for -1 at each term to drop."""
    offsets, terms = counts.indptr.astype(np.int64), counts.indices.astype(np.int32, copy=False)
    matrix: Sparse = as_matrix(*_renumber(offsets, frozen(terms), frozen(counts.data), frozen(numbers)), size)
    return matrix


@kernel
def _renumber(offsets: Offsets, terms: Ints, counts: Floats, numbers: Ints) -> tuple[Floats, Ints, Offsets]:
    values, kept = np.empty(len(terms) + 1, np.float32), np.empty(len(terms) + 1, np.int32)
    kept_offsets, filled = np.zeros(len(offsets), np.int64), 0
    for row in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            number = numbers[np.uint32(terms[at])]
            kept[np.uint64(filled)], values[np.uint64(filled)] = number, counts[at]
            filled += number >= 0
        kept_offsets[row + 1] = filled
    return values[:filled], kept[:filled], kept_offsets
