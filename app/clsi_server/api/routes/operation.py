"""Health and metrics."""

from fastapi import APIRouter, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel

from clsi_server.api.routing import CurrentCall, Route, requires

router = APIRouter(route_class=Route)


class Status(BaseModel):
    status: str


@router.get("/health", dependencies=[requires("anyone")])
async def health() -> Status:
    """The process is alive."""
    return Status(status="ok")


@router.get("/ready", dependencies=[requires("anyone")])
async def ready(call: CurrentCall) -> Status:
    """The process is warmed up and able to answer searches."""
    call.service.check_ready()
    return Status(status="ready")


@router.get(
    "/metrics",
    dependencies=[requires("admin")],
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
async def metrics(call: CurrentCall) -> Response:
    """Prometheus metrics, summed over this host's processes."""
    text = await call.run("ordinary", generate_latest, call.process.metrics)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
