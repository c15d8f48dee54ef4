"""Background jobs, and measuring and tuning the ranking with the user's own judgments."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import Field

from clsi_server.api.access import require_collection
from clsi_server.api.call import Call
from clsi_server.api.encoding import json_response, pydantic_type
from clsi_server.api.routing import CollectionRoute, CurrentCall, InQuery, Route, requires
from clsi_server.evaluation.judgments import Judgments
from clsi_server.responses import Evaluation, Job, Jobs
from clsi_server.service.jobs import queue, tuning
from clsi_server.validation import Parameters

router = APIRouter(route_class=Route, dependencies=[requires("admin")])
rebuilding = APIRouter(route_class=CollectionRoute, dependencies=[requires("admin")])
judging = APIRouter(route_class=CollectionRoute, dependencies=[requires("admin")])

_QUEUED: dict[int | str, Any] = {202: {"model": pydantic_type(Job)}}
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1


class WaitQuery(Parameters):
    wait: bool = Field(False, description="Answer only when the job has finished.")


class JobsQuery(Parameters):
    collection: str | None = Field(None, description="Only this collection's jobs.")
    limit: int = Field(100, ge=1, le=1000, description="How many jobs to return.")


@rebuilding.post("/admin/reindex", response_model=Job, responses=_QUEUED)
async def reindex(call: CurrentCall, query: InQuery[WaitQuery]) -> Response:
    """Rebuild the collection's basis. Searches go on meanwhile, and waiting requests merge into one job."""
    return await _started(call, await call.run("ordinary", queue.reindex, call.service, call.name), query)


@judging.post("/admin/evaluate", response_model=Evaluation)
async def evaluate(call: CurrentCall, body: Judgments) -> Response:
    """Each mode's nDCG@10, MAP, MRR, recall@100 and 11-point precision, as trec_eval defines them."""
    return await call.respond("slow", tuning.evaluate, await call.state(), body, call.limits)


@judging.post("/admin/tune", response_model=Job, responses=_QUEUED)
async def tune(call: CurrentCall, query: InQuery[WaitQuery], body: Judgments) -> Response:
    """Search the weighting, rank and blend. The job's result proposes settings, with their cross-validated gain."""
    job = await call.run("ordinary", tuning.start_tuning, call.service, await call.state(), body)
    return await _started(call, job, query)


@router.get("/admin/jobs", response_model=Jobs)
async def list_jobs(call: CurrentCall, query: InQuery[JobsQuery]) -> Response:
    """The latest jobs, newest first."""
    names = call.allowed_collections
    if query.collection is not None:
        require_collection(call, query.collection)
        names = [query.collection]
    return await call.respond("ordinary", lambda: Jobs(queue.listing(call.service, names, query.limit)))


@router.get("/admin/jobs/{id}", response_model=Job)
async def get_job(call: CurrentCall, id: str) -> Response:
    """A job's status, stage and progress."""
    return await call.respond("ordinary", _own_job, call, id)


@router.delete("/admin/jobs/{id}", response_model=Job)
async def cancel_job(call: CurrentCall, id: str) -> Response:
    """Cancel a job. What was serving before it serves on."""
    return await call.respond("ordinary", lambda: queue.cancel(call.service, _own_job(call, id).id))


def _own_job(call: Call, id: str) -> Job:
    job = queue.get(call.service, id)
    require_collection(call, job.collection)
    return job


async def _started(call: Call, job: Job, query: WaitQuery) -> Response:
    """202 with a job that has just been queued; or, for a caller who waits, 200 with it finished, well or not."""
    pause = _FIRST_PAUSE
    while query.wait and not job.finished and await call.pause(pause):
        job = await call.run("ordinary", queue.get, call.service, job.id)
        pause = min(pause * 1.05, _LONGEST_PAUSE)
    status = 200 if query.wait and job.finished else 202
    return json_response(job, status, {"Location": f"/admin/jobs/{job.id}"})
