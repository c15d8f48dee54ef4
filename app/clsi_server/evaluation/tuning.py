"""Searching the weighting, the rank and the blend for settings that suit the user's judgments better."""

import itertools
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from clsi_server.evaluation.judgments import Judgments, coverage, graded_rankings
from clsi_server.evaluation.metrics import ndcg
from clsi_server.index import Snapshot, build_generation
from clsi_server.index.rebuild.builder import Progress
from clsi_server.responses import Proposal
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Mode, Settings

FOLDS = 5

_WEIGHTINGS = "bm25", "lfc", "lec"
_RANKS = 32, 64, 128, 256
_SEMANTIC_WEIGHTS = 0.0, 0.05, 0.1, 0.15, 0.25, 0.4, 0.6

Changes = dict[str, Any]


def tune(
    snapshot: Snapshot, judgments: Judgments, settings: Settings, executor: Executor | None, progress: Progress
) -> Proposal:
    """Nothing is changed: every candidate's generation is built aside, and dropped."""
    mode: Mode = "semantic" if settings.mode == "semantic" else "hybrid"
    trials = list(_trials(snapshot, judgments, settings, mode, executor, progress))
    scores = np.array([scores for _, scores in trials])
    best, held_out = int(scores.mean(axis=1).argmax()), cross_validate(scores)
    gains = held_out - scores[0]
    return Proposal(
        **msgspec.structs.asdict(coverage(snapshot, judgments)),
        settings=trials[best][0] if gains.mean() > 0 else {},
        mode=mode,
        current=float(scores[0].mean()),
        best=float(scores[best].mean()),
        cross_validated=float(held_out.mean()),
        gain=float(gains.mean()),
        standard_error=float(gains.std(ddof=1) / len(gains) ** 0.5),
        candidates=len(trials),
    )


def cross_validate(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """From (candidates, queries): each query's score under the candidate that is best on the other folds."""
    folds, held_out = np.arange(scores.shape[1]) % FOLDS, np.empty(scores.shape[1])
    for fold in range(FOLDS):
        held_out[folds == fold] = scores[scores[:, folds != fold].mean(axis=1).argmax(), folds == fold]
    return held_out


def _trials(
    snapshot: Snapshot,
    judgments: Judgments,
    settings: Settings,
    mode: Mode,
    executor: Executor | None,
    progress: Progress,
) -> Iterator[tuple[Changes, list[float]]]:
    """Each candidate with its score on every query. The present settings come first, and so win a tie."""
    dead = tuple(np.flatnonzero(~snapshot.live_in(at)).astype(np.int32) for at in range(len(snapshot.segments)))
    previous = replace(snapshot.generation, segments=snapshot.segments, dead=dead)
    models: list[Changes] = [{}, *({"weighting": w, "rank": r} for w, r in itertools.product(_WEIGHTINGS, _RANKS))]
    blends: list[Changes] = [{}, *({"semantic_weight": weight} for weight in _SEMANTIC_WEIGHTS if mode == "hybrid")]
    request = SearchRequest(mode=mode)
    for done, model in enumerate(models):

        def report(*_: object, share: float = done / len(models)) -> None:
            progress("tuning", share)

        candidate = settings.model_copy(update=model)
        built = Snapshot.of(build_generation([], candidate, executor, report, previous), 0)
        for blend in blends:
            report()
            rankings = graded_rankings(built, judgments, request, settings.model_copy(update=blend))
            yield model | blend, [ndcg(*grades) for grades in rankings]
