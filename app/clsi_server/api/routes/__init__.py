"""Every route. A new file's router joins this list."""

from clsi_server.api.routes import (
    collections,
    console,
    documents,
    exploring,
    jobs,
    judging,
    keys,
    operation,
    search,
    settings,
)

_ROUTERS = [
    documents.router,
    search.router,
    exploring.router,
    settings.router,
    jobs.starting,
    jobs.router,
    judging.router,
    collections.router,
    keys.router,
    operation.router,
    console.router,
]
ENDPOINTS = [endpoint for router in _ROUTERS for endpoint in router.endpoints]
