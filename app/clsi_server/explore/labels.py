"""A short name for a document, to show in a tree or on the map."""

import msgspec

from clsi_server.arrays import Ints
from clsi_server.budget import spend
from clsi_server.index import Snapshot
from clsi_server.index.flatten import Marker, flatten
from clsi_server.index.searchable import title_by_name

_LONGEST = 80

# Documents are parsed for their names until this much has been read. The rest go by their ids.
_BYTES_READ = 100_000_000


def labels_of(snapshot: Snapshot, rows: Ints, field: str | None) -> list[str]:
    """Each document's value of the field; by default its title or first searched text. Failing that, its id."""
    names, spent = [], 0
    for row in rows.tolist():
        spend()
        spent += len(snapshot.body(row))
        name = _name(snapshot, row, field) if spent <= _BYTES_READ else ""
        names.append(_shortened(name or snapshot.id(row)))
    return names


def _name(snapshot: Snapshot, row: int, field: str | None) -> str:
    fields, id = flatten([msgspec.json.decode(snapshot.body(row))]), snapshot.id(row)
    if field is not None:
        values = fields[field].values if field in fields else []
        return ", ".join(str(value) for value in values[:_LONGEST] if value is not None and type(value) is not Marker)
    searchable = snapshot.model.lexicon.searchable
    titles = snapshot.title, title_by_name(fields, certain=True)
    wanted = [*(path for path in titles if path in fields), *filter(searchable.weight, fields)]
    texts = ((path, value) for path in wanted for value in fields[path].values if type(value) is str and value.strip())
    return next((text for path, text in texts if text != id or path in titles), "")


def _shortened(name: str) -> str:
    name = " ".join(name[: 10 * _LONGEST].split())
    return name if len(name) <= _LONGEST else name[: _LONGEST - 1] + "…"
