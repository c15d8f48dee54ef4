"""A topic's cells: their kernels against NumPy, and what a process keeps of them."""

import gc
import weakref

import numpy as np
import pytest

from clsi.arrays import unit_rows
from clsi.neighbours import Centres, arrange, encode
from clsi_server.explore import sampling, topics
from clsi_server.explore.cells import UNKNOWN, UNPLACED, fill_cells, select_cell, unknown_cells
from clsi_server.explore.request import TopicsRequest
from clsi_server.index import build_segment
from clsi_server.search.filter.confinement import Restriction
from clsi_server.service import exploring, scopes
from tests.indexes import batch_of, snapshot_of, topical_documents
from tests.subjects import state_of

RANK = 37


def units(count, seed):
    return unit_rows(np.random.default_rng(seed).standard_normal((count, RANK), np.float32))


def stored(documents, lists):
    """As int8 in that many lists, or as float32 with none."""
    return arrange([encode(documents.copy(), Centres(units(5, 9)[:lists]))], lists)


def cells_of(vectors, centres, shifts, wanted=None):
    cells = unknown_cells(len(vectors.rows))
    fill_cells(cells, np.ones(len(cells), bool) if wanted is None else wanted, vectors, centres, shifts)
    return cells


def topic_ids(snapshot, **request):
    return [topic.id for topic in exploring.topics(state_of(snapshot), TopicsRequest(**request)).topics]


@pytest.fixture
def snapshot():
    return snapshot_of({id: each | {"n": n} for n, (id, each) in enumerate(topical_documents(300).items())})


@pytest.fixture
def work(monkeypatch):
    """A list that gets "learn" for each division learnt, and the size of each segment whose vectors are read."""
    done, divide = [], scopes.divide
    monkeypatch.setattr(scopes, "divide", lambda *given: done.append("learn") or divide(*given))
    monkeypatch.setattr(topics, "fill_cells", lambda cells, *rest: done.append(len(cells)) or fill_cells(cells, *rest))
    return done


@pytest.mark.parametrize("lists", [0, 5], ids=["float32", "int8"])
@pytest.mark.parametrize("size", [0, 1, 40_000])
def test_each_wanted_row_gets_its_nearest_centre_however_the_rows_are_split(lists, size):
    documents, centres, shifts = units(size, 0), units(7, 1), units(1, 2)[0, :7]
    documents[3::10], centres[6], shifts[6] = 0, centres[2], shifts[2]
    vectors, wanted = stored(documents, lists), np.arange(size) % 3 == 0

    cells = cells_of(vectors, centres, shifts)

    scores, placed = vectors.take(np.arange(size)) @ centres.T - shifts, documents.any(axis=1)
    assert np.array_equal(cells == UNPLACED, ~placed)
    assert np.allclose(scores[placed, cells[placed]], scores[placed].max(axis=1), rtol=0, atol=2e-4)
    assert 6 not in cells, "a tie goes to the first"
    assert np.array_equal(cells_of(vectors, centres, shifts, wanted), np.where(wanted, cells, UNKNOWN))
    parts = [cells_of(stored(part, lists), centres, shifts) for part in np.split(documents, [1, 14, 999])]
    assert np.array_equal(np.concatenate(parts), cells)


@pytest.mark.parametrize("size", [0, 1, 1001])
def test_selecting_a_cell_says_whether_every_row_asked_about_was_known(size):
    rng = np.random.default_rng(0)
    cells, selected = rng.integers(UNKNOWN, 4, size, np.int8), np.ones(size, bool)

    for among in rng.random(size) < 0.5, cells != UNKNOWN:
        assert select_cell(cells, among, 2, selected) == (UNKNOWN not in cells[among])
        assert np.array_equal(selected, among & (cells == 2))


@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_mask_is_sampled_as_its_rows_are(share, monkeypatch):
    monkeypatch.setattr(sampling, "_BLOCK", 64)
    mask = np.random.default_rng(0).random(1000) < share

    assert np.array_equal(sampling.sample_mask(mask, 50), sampling.sample(np.flatnonzero(mask), 50))


def test_listed_topics_are_ready_and_a_write_costs_only_its_own_segment(snapshot, work):
    (child, *_) = topic_ids(snapshot, count=2, topic=topic_ids(snapshot, count=3)[0])
    later = snapshot.extended([build_segment(batch_of(topical_documents(60, 1, prefix="n")), snapshot.model)], 2)
    work.clear()

    for each in snapshot, later, later:
        assert scopes.in_topic(state_of(each), child).any()

    assert work == [60, 60]


def test_only_the_latest_divisions_are_kept_and_the_others_are_found_again(snapshot, work, monkeypatch):
    monkeypatch.setattr("clsi_server.explore.divisions._MOST_KEPT", 2)
    child = topic_ids(snapshot, count=2, topic=topic_ids(snapshot, count=3, filter="n > 20")[0])[0]
    members = scopes.in_topic(state_of(snapshot), child)
    for count in 4, 5:
        topic_ids(snapshot, count=count)
    work.clear()

    assert np.array_equal(scopes.in_topic(state_of(snapshot), child), members)
    assert work.count("learn") == 2


def test_a_narrowed_topic_is_learnt_apart_for_each_confining_filter(snapshot, work):
    whole, narrowed = topic_ids(snapshot, count=3)[0], topic_ids(snapshot, count=3, filter="n > 20")[0]

    for id, learnt in (whole, 0), (narrowed, 2):
        work.clear()
        for confine in "n < 100", ["n < 200"], "n < 100", None:
            scopes.in_topic(state_of(snapshot), id, (Restriction(confine),) if confine else ())
        assert work.count("learn") == learnt


def test_nothing_of_a_topic_outlives_its_generation():
    snapshot = snapshot_of(topical_documents(100))
    division = scopes.scope_of(state_of(snapshot), TopicsRequest()).division(3)
    division.place(snapshot, snapshot.live)
    held = [weakref.ref(each) for each in (division, snapshot.generation, snapshot.segments[0])]

    del snapshot, division
    gc.collect()

    assert [each() for each in held] == [None] * 3
