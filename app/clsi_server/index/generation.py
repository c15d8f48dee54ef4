"""A rebuild: from batches to a model and one large segment."""

import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np

import clsi
from clsi.arrays import Sparse, sample_rows
from clsi.neighbours import Centres, fit_centres, sample_size
from clsi.parallel import serial_blas
from clsi_server.arrays import Ints, Mask, Offsets, evenly, frozen, numbering
from clsi_server.index.batch import Batch
from clsi_server.index.collocations import find_collocations
from clsi_server.index.counts import Counted, Lexicon, count_terms, renumber_terms
from clsi_server.index.flatten import Leaves, flatten
from clsi_server.index.merge import Merge
from clsi_server.index.model import Model, Space
from clsi_server.index.postings import Postings, invert
from clsi_server.index.searchable import Searchable, choose_searchable, choose_title
from clsi_server.index.segment import Segment, assemble
from clsi_server.index.topicality import measure_spread, measure_topicality
from clsi_server.settings import Settings
from clsi_server.text import Analyser, detect_language, latent, stop_words_of

# Up to this many documents, vectors are float32 and every search scans them all.
EXACT_DOCUMENTS = 20_000

# A model is learnt from at most this many documents. The rest are folded in.
_LEARNT_FROM = 200_000

_SAMPLED_DOCUMENTS = 200
_COLLOCATIONS = 5000

Progress = Callable[[str, float], None]


@dataclass(frozen=True, eq=False)
class Generation:
    model: Model
    segment: Segment


def empty_generation(settings: Settings) -> Generation:
    """The keyword-only generation that serves until the first rebuild. Every process makes the same one."""
    # This model is never saved, but segments are saved under its id, which must therefore change with the stop list.
    model_id = uuid.uuid5(uuid.NAMESPACE_OID, f"{settings.of_model()} {_choose_analyser(settings, []).stop_words}").hex
    return _build([], model_id, settings, None, lambda *_: None)


def build_generation(
    batches: Sequence[Batch], settings: Settings, executor: Executor | None, progress: Progress
) -> Generation:
    """Learn a model from batches, oldest first. `progress` is given each stage's name and the share done so far."""
    return _build(batches, uuid.uuid4().hex, settings, executor, progress)


@serial_blas()
def _build(
    batches: Sequence[Batch], model_id: str, settings: Settings, executor: Executor | None, progress: Progress
) -> Generation:
    progress("merging", 0.05)
    merge = Merge(batches, keep_tombstones=False)
    batch = merge.without_bodies()
    progress("counting", 0.2)
    lexicon = _choose_lexicon(batch, merge, settings)
    counted = count_terms(batch, lexicon)
    if settings.collocations:
        found = find_collocations(batch, counted.terms, counted.word_terms, counted.field_weights, _COLLOCATIONS)
        lexicon = replace(lexicon, phrases=(*lexicon.phrases, *((pair, " ".join(pair)) for pair in found)))
        counted = count_terms(batch, lexicon)
    # Inverting is bound by memory and the steps after it are partly serial, so they overlap well.
    # An empty generation starts no thread: a process that is short of memory may have no room for one.
    postings: Callable[[], Postings] = partial(invert, counted.counts, counted.keyword_counts, counted.held_forms)
    with ThreadPoolExecutor(1) as aside:
        postings = aside.submit(postings).result if len(batch) else postings
        progress("weighting", 0.3)
        model = _learn(counted, lexicon, model_id, settings, executor, progress)
    progress("projecting", 0.7)
    segment = assemble(batch, counted, postings(), model, executor)
    del counted
    return Generation(model, replace(segment, batch=replace(batch, bodies=merge.bodies())))


def _choose_lexicon(batch: Batch, merge: Merge, settings: Settings) -> Lexicon:
    rows = evenly(len(batch), _SAMPLED_DOCUMENTS)
    sample = flatten([msgspec.json.decode(body) for body in merge.bodies(rows).tolist()])
    searchable = choose_searchable(batch, settings.searchable)
    searchable = replace(searchable, title=choose_title(sample, len(rows), searchable))
    analyser = _choose_analyser(settings, _searched_texts(batch, sample, searchable))
    return Lexicon(analyser, searchable, tuple(analyser.phrases))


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


def _learn(
    counted: Counted, lexicon: Lexicon, model_id: str, settings: Settings, executor: Executor | None, progress: Progress
) -> Model:
    size, rng = len(counted.lengths), np.random.default_rng(settings.seed)
    chosen, counts = _select_terms(counted, sample_rows(size, _LEARNT_FROM, rng), settings)
    weighting = clsi.fit_weighting(counts, settings.weighting)
    matrix = weighting.documents(counts)
    lists, wanted = sample_size(size)
    sample = counts[sample_rows(counts.shape[0], wanted, rng)]
    spread = measure_spread(counts)
    del counts

    progress("factorising", 0.4)
    rank = clsi.choose_rank(matrix) if settings.rank == "auto" else settings.rank
    clusters = clsi.choose_clusters(matrix, rank) if settings.clusters == "auto" else settings.clusters
    choices: dict[str, Any] = settings.model_dump(include={"allocation", "refine", "seed"})
    basis = clsi.fit_basis(matrix, rank, clusters, executor=executor, **choices)
    space = Space(counted.terms.take(chosen), weighting, frozen(basis.Q))
    energies = np.minimum(np.cumsum(basis.singular_values**2) / (basis.energy or 1), 1)

    progress("clustering vectors", 0.6)
    centres = Centres(np.empty((0, space.rank), np.float32))
    if size > EXACT_DOCUMENTS and space.rank:
        centres = fit_centres(space.fold_in(sample)[0], lists, rng)
    learnt = space, centres, basis.clusters, frozen(energies.astype(np.float32))
    return Model(model_id, settings.of_model(), lexicon, *learnt, measure_topicality(spread, matrix, basis))


def _select_terms(counted: Counted, rows: Offsets, settings: Settings) -> tuple[Ints, Sparse]:
    """The terms that enter the basis, and these rows' counts of them."""
    size = len(counted.lengths)
    counts, limits = counted.counts, [settings.min_df, settings.max_df]
    if len(rows) < size:
        counts = counts[rows]
        limits = [limit / size if isinstance(limit, int) else limit for limit in limits]

    def keep(wanted: Mask) -> Any:
        return renumber_terms(counts, numbering(wanted), int(np.count_nonzero(wanted)))

    wanted = latent(counted.terms.tolist())
    wanted[wanted.copy()] = clsi.select_terms(keep(wanted), *limits)
    return np.flatnonzero(wanted).astype(np.int32), keep(wanted)
