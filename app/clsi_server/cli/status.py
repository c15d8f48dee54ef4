"""`clsi status` and `clsi reindex`."""

import json
import time
from typing import Annotated

import typer

from clsi_server.cli.options import DEFAULT_COLLECTION, DEFAULT_URL, AsJson, Collection, Key, Url, connect
from clsi_server.cli.terminal import one_line, print_json, print_table, progress, remark, write_json_lines
from clsi_server.errors import Unavailable

_POLL_SECONDS = 0.1
_PATIENCE_SECONDS = 15


def status(
    url: Url = DEFAULT_URL, key: Key = None, collection: Collection = DEFAULT_COLLECTION, as_json: AsJson = False
) -> None:
    """Show a collection's size and the state of its index."""
    client = connect(url, key)
    answer = client.get_json(f"{client.collection(collection).path}/stats")
    if as_json:
        write_json_lines(answer + b"\n")
        return
    stats = {"collection": collection, **json.loads(answer)}
    stats.pop("energy_by_rank", None)  # a curve of up to 1,024 points, for plots
    print_table(
        [[name.replace("_", " "), _shown(value)] for name, value in stats.items() if value not in (None, {}, [])]
    )


def reindex(
    wait: Annotated[bool, typer.Option(help="Wait until the new index is serving.")] = True,
    url: Url = DEFAULT_URL,
    key: Key = None,
    collection: Collection = DEFAULT_COLLECTION,
    as_json: AsJson = False,
) -> None:
    """Rebuild a collection's index now. Searches go on meanwhile."""
    client = connect(url, key)
    started = time.monotonic()
    job = client.collection(collection).reindex(wait=False)
    explained = False
    with progress() as report:
        while wait and not job.finished:
            report(job.stage or job.status, job.progress)
            if job.status == "queued" and not explained and time.monotonic() - started > _PATIENCE_SECONDS:
                remark("The job is still queued: the workers are busy, or none is running (`clsi worker`).")
                explained = True
            time.sleep(_POLL_SECONDS)
            job = client.job(job.id)
    if as_json:
        print_json(job)
    if job.status in ("failed", "cancelled"):
        raise Unavailable("rebuild_failed", f"The rebuild ended as {job.status}. {job.error or ''}")
    if not as_json:
        done = f"Rebuilt {collection!r} in {time.monotonic() - started:.1f} s."
        print(one_line(done if wait else f"Job {job.id} is {job.status}."))


def _shown(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}: {_shown(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(_shown, value))
    if isinstance(value, float):
        return f"{value:.3g}"
    if type(value) is int:
        return f"{value:,}"
    return value if isinstance(value, str) else json.dumps(value)
