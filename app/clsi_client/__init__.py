"""The Python client of CLSI Search. It imports neither the server nor any numeric library."""

from clsi_client.answers import Answer, Hit, Job
from clsi_client.client import Client
from clsi_client.collection import Collection
from clsi_client.encoding import quote_value
from clsi_client.errors import (
    Busy,
    ClsiError,
    Conflict,
    Forbidden,
    Gone,
    InvalidInput,
    JobFailed,
    NoAnswer,
    NotFound,
    TooLarge,
    Unauthenticated,
    Unavailable,
    UnexpectedAnswer,
)

__all__ = [
    "Answer",
    "Busy",
    "Client",
    "ClsiError",
    "Collection",
    "Conflict",
    "Forbidden",
    "Gone",
    "Hit",
    "InvalidInput",
    "Job",
    "JobFailed",
    "NoAnswer",
    "NotFound",
    "TooLarge",
    "Unauthenticated",
    "Unavailable",
    "UnexpectedAnswer",
    "quote_value",
]
