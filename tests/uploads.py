"""Reading an upload, with its documents as whole lists, which the service never holds."""

from types import SimpleNamespace

from clsi_server.formats.options import UploadOptions
from clsi_server.formats.records import parse_body
from clsi_server.formats.upload import read_upload
from clsi_server.limits import Limits


def read_whole(body, content_type, encoding=None, limits=None, **options):
    """The upload's fields, and its `ids`, `bodies` and parsed `values`."""
    body = body.encode() if isinstance(body, str) else body
    upload = read_upload(body, content_type, encoding, UploadOptions(**options), limits or Limits())
    ids, bodies = list(upload.each_id()), list(upload.each_body())
    return SimpleNamespace(**vars(upload), ids=ids, bodies=bodies, values=list(map(parse_body, bodies)))
