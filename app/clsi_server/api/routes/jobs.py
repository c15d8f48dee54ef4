"""Starting and following background jobs."""

import msgspec
from pydantic import Field
from starlette.responses import Response

from clsi_server.api.access import require_collection
from clsi_server.api.call import Call
from clsi_server.api.encoding import json_response
from clsi_server.api.routing import Router
from clsi_server.service.jobs import queue
from clsi_server.service.jobs.queue import Job
from clsi_server.validation import Parameters

starting = Router("Jobs", per_collection=True)
router = Router("Jobs")

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.1


class WaitQuery(Parameters):
    wait: bool = Field(False, description="Answer only when the job has finished.")


class JobsQuery(Parameters):
    collection: str | None = Field(None, description="Only this collection's jobs.")
    limit: int = Field(100, ge=1, le=1000, description="How many jobs to return.")


class Jobs(msgspec.Struct):
    jobs: list[Job]


@starting.post("/admin/reindex", "admin", answers={200: Job, 202: Job})
async def reindex(call: Call, query: WaitQuery) -> Response:
    """Rebuild the collection's basis. Searches go on meanwhile, and waiting requests merge into one job."""
    job = await call.run("ordinary", queue.reindex, call.service, call.name)
    return await job_response(call, job, query)


@router.get("/admin/jobs", "admin")
def list_jobs(call: Call, query: JobsQuery) -> Jobs:
    """The latest jobs, newest first."""
    if query.collection is None:
        return Jobs(queue.listing(call.service, call.reach, query.limit))
    require_collection(call, query.collection)
    return Jobs(queue.listing(call.service, [query.collection], query.limit))


@router.get("/admin/jobs/{id}", "admin")
def get_job(call: Call, id: str) -> Job:
    """A job's status, stage and progress."""
    job = queue.get(call.service, id)
    require_collection(call, job.collection)
    return job


@router.delete("/admin/jobs/{id}", "admin")
def cancel_job(call: Call, id: str) -> Job:
    """Cancel a job. What was serving before it serves on."""
    return queue.cancel(call.service, get_job(call, id).id)


async def job_response(call: Call, job: Job, query: WaitQuery) -> Response:
    """202 with a job that has just been queued; or, for a caller who waits, 200 with it finished, well or not."""
    pause = _FIRST_PAUSE
    while query.wait and not job.finished and await call.pause(pause):
        job = await call.run("ordinary", queue.get, call.service, job.id)
        pause = min(pause * 1.05, _LONGEST_PAUSE)
    status = 200 if query.wait and job.finished else 202
    return json_response(job, status, {"Location": f"/admin/jobs/{job.id}"})
