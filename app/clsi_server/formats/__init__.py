"""Uploaded bytes to documents."""

from clsi_server.formats.ids import read_id, with_id
from clsi_server.formats.json_cuts import long_id_list
from clsi_server.formats.options import DateOrder, DecimalMark, UploadOptions
from clsi_server.formats.records import body_too_large, merge_fields
from clsi_server.formats.upload import MEDIA_TYPES, Upload, decompress, read_upload

__all__ = [
    "MEDIA_TYPES",
    "DateOrder",
    "DecimalMark",
    "Upload",
    "UploadOptions",
    "body_too_large",
    "decompress",
    "long_id_list",
    "merge_fields",
    "read_id",
    "read_upload",
    "with_id",
]
