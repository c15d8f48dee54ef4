"""Evaluating and tuning a collection against the user's judgments."""

from clsi_server.errors import TooLarge
from clsi_server.evaluation import tuning
from clsi_server.evaluation.judgments import Judgments, evaluate_modes
from clsi_server.limits import Limits
from clsi_server.responses import Evaluation, Job
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.attempts import Attempt, Interrupted
from clsi_server.service.live.state import State
from clsi_server.service.live.view import View
from clsi_server.service.storage import Storage


def evaluate(state: State, judgments: Judgments, limits: Limits) -> Evaluation:
    _check_lengths(judgments, limits)
    return evaluate_modes(state.snapshot, judgments, state.settings, state.neural)


def start_tuning(storage: Storage, state: State, judgments: Judgments) -> Job:
    _check_lengths(judgments, storage.config.limits)
    judgments.require(tuning.FOLDS)
    return queue.submit(storage, state.collection.name, "tune", judgments.model_dump())


def tune(attempt: Attempt) -> None:
    """The job. Its result is a proposal: it changes no setting."""
    database = attempt.storage.database
    with database.reading() as connection:
        collection = attempt.collection(connection)
    view = View(attempt.storage, collection.name)
    view.swap(background=True)
    state = view.refresh()
    if state.collection.id != collection.id:
        raise Interrupted  # a swap gave the name to another collection just now
    judgments = Judgments.model_validate(attempt.lease.input)
    proposal = tuning.tune(state.snapshot, judgments, state.settings, attempt.executor, attempt.progress)
    with database.writing() as connection:
        attempt.succeed(connection, proposal)


def _check_lengths(judgments: Judgments, limits: Limits) -> None:
    for query, text in judgments.queries.items():
        if len(text) > limits.query_characters:
            raise TooLarge(
                "query_too_long",
                f"The query {query[:100]!r} has {len(text):,} characters. Shorten it to {limits.query_characters:,}.",
            )
