"""Measuring and tuning the ranking with the user's own judgments."""

from starlette.responses import Response

from clsi_server.api.call import Call
from clsi_server.api.routes.jobs import WaitQuery, job_response
from clsi_server.api.routing import Router
from clsi_server.evaluation.judgments import Evaluation, Judgments
from clsi_server.service import State
from clsi_server.service.jobs import tune as judging
from clsi_server.service.jobs.queue import Job

router = Router("Judging", per_collection=True)


@router.post("/admin/evaluate", "admin", lane="slow")
def evaluate(call: Call, state: State, body: Judgments) -> Evaluation:
    """Each mode's nDCG@10, MAP, MRR, recall@100 and 11-point precision, as trec_eval defines them."""
    return judging.evaluate(state, body, call.process.config.limits)


@router.post("/admin/tune", "admin", answers={200: Job, 202: Job})
async def tune(call: Call, state: State, query: WaitQuery, body: Judgments) -> Response:
    """Search the weighting, rank and blend. The job's result proposes settings, with their cross-validated gain."""
    job = await call.run("ordinary", judging.start_tuning, call.service, state, body)
    return await job_response(call, job, query)
