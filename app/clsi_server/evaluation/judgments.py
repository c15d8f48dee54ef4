"""Measuring each mode against the user's own judgments."""

from collections.abc import Iterator
from functools import cached_property
from statistics import fmean
from typing import Annotated, get_args

import msgspec
import numpy as np
from pydantic import Field

from clsi_server.errors import InvalidInput
from clsi_server.evaluation.metrics import Grades, measure
from clsi_server.index import Snapshot
from clsi_server.responses import Coverage, Evaluation
from clsi_server.search.pipeline import leading_rows
from clsi_server.search.request import SearchRequest
from clsi_server.search.retrieve.neural import NeuralIndex
from clsi_server.settings import Mode, Settings
from clsi_server.validation import Parameters

_DEPTH = 1000  # as in TREC runs
_MOST_QUERIES = 20_000

# Without `fail_fast`, listing a million faults would hold the GIL for seconds.
_GradesById = Annotated[dict[str, Annotated[int, Field(ge=-1000, le=1000)]], Field(fail_fast=True)]


class Judgments(Parameters):
    """Queries, and how relevant documents are to each."""

    queries: dict[str, str] = Field(
        max_length=_MOST_QUERIES,
        fail_fast=True,
        description="Texts by query id. They are read as prose: quotes and minus signs are not operators.",
        examples=[{"q1": "heart attack"}],
    )
    qrels: dict[str, _GradesById] = Field(
        fail_fast=True,
        description="Grades by query id and document id. 1 or more is relevant.",
        examples=[{"q1": {"heart-attack": 2, "myocardial-infarction": 1}}],
    )

    @cached_property
    def scored(self) -> list[str]:
        """The ids of the queries that have both a text and judgments."""
        return sorted(query for query in self.queries if self.qrels.get(query))

    def require(self, fewest: int) -> None:
        if len(self.scored) < fewest:
            raise InvalidInput(
                "too_few_judgments",
                f"This needs at least {fewest} of the ids in 'queries' to have judgments in 'qrels', and "
                f"{len(self.scored)} have. Check that both use the same query ids.",
            )


def evaluate_modes(
    snapshot: Snapshot, judgments: Judgments, settings: Settings, neural: NeuralIndex | None = None
) -> Evaluation:
    """The mean of each metric in each mode. A query with no hits scores 0."""
    judgments.require(1)
    modes = {}
    for mode in get_args(Mode):
        request = SearchRequest(mode=mode, limit=_DEPTH)
        results = [measure(*grades) for grades in graded_rankings(snapshot, judgments, request, settings, neural)]
        modes[mode] = {metric: fmean(result[metric] for result in results) for metric in results[0]}
    warnings = []
    if not snapshot.model.space.rank:
        warnings.append("There is no basis yet, so every mode ranked by keywords. POST /admin/reindex makes one.")
    if neural and neural.unembedded:
        warnings.append(f"{neural.unembedded:,} documents are not embedded yet, so hybrid's figures will change.")
    covered = msgspec.structs.asdict(coverage(snapshot, judgments))
    return Evaluation(**covered, modes=modes, revision=snapshot.revision, warnings=warnings)


def coverage(snapshot: Snapshot, judgments: Judgments) -> Coverage:
    documents = {document for grades in judgments.qrels.values() for document in grades}
    return Coverage(
        queries=len(judgments.scored),
        unknown_queries=sorted(judgments.qrels.keys() - judgments.queries.keys()),
        unjudged_queries=sorted(judgments.queries.keys() - judgments.scored),
        unknown_documents=sorted(document for document in documents if snapshot.row_of(document) < 0),
    )


def graded_rankings(
    snapshot: Snapshot,
    judgments: Judgments,
    request: SearchRequest,
    settings: Settings,
    neural: NeuralIndex | None = None,
) -> Iterator[tuple[Grades, Grades]]:
    """For each scored query, asked as `request` is: its hits' grades in order, and all of its grades."""
    for query in judgments.scored:
        grades = judgments.qrels[query]
        by_row = {snapshot.row_of(document): grade for document, grade in grades.items()}
        rows = leading_rows(
            snapshot, request.model_copy(update={"q": judgments.queries[query], "operators": False}), settings, neural
        )
        yield np.array([by_row.get(row, 0) for row in rows.tolist()], np.int64), np.array([*grades.values()], np.int64)
