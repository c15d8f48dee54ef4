"""Which fields are searched, and how much a word counts in each."""

from dataclasses import dataclass

from clsi_server.index.batch import Batch

_TITLES = {"title", "name", "headline", "subject"}


@dataclass(frozen=True)
class Searchable:
    """Fields' weights: the user's, or those chosen at a rebuild, which later fields join by their names."""

    weights: dict[str, float]
    automatic: bool

    def weight(self, field: str) -> float:
        if self.automatic:
            return self.weights.get(field, _by_name(field))
        while field and field not in self.weights:
            field = field.rpartition(".")[0]
        return self.weights.get(field, 0.0)


def choose_searchable(batch: Batch, setting: dict[str, float] | None) -> Searchable:
    if setting is not None:
        return Searchable(setting, automatic=False)
    return Searchable({field: _by_name(field) for field in batch.fields.tolist()}, automatic=True)


def _by_name(field: str) -> float:
    return 2.0 if field.lower() in _TITLES else 1.0
