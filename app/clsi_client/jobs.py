"""Following a background job."""

import time

from clsi_client.answers import Job
from clsi_client.connection import Connection
from clsi_client.encoding import segment
from clsi_client.errors import JobFailed

_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5


def job_path(id: str) -> str:
    return f"/admin/jobs/{segment(id, 'invalid_parameter')}"


def wait_for(connection: Connection, job: Job) -> Job:
    """Ask until the job has finished. Unlike one long request, this outlasts a proxy's timeout and a restart."""
    pause = _FIRST_PAUSE
    while not job.finished:
        time.sleep(pause)
        pause = min(1.1 * pause, _LONGEST_PAUSE)
        job = connection.call(Job, "GET", job_path(job.id))
    if job.status != "succeeded":
        raise JobFailed(f"job_{job.status}", f"The {job.kind} job ended as {job.status}. {job.error or ''}".strip())
    return job
