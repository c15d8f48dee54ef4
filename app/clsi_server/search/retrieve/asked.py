"""A query in the form that kernels take."""

from typing import NamedTuple

from clsi_server.arrays import Floats, Ints, Offsets


class Asked(NamedTuple):
    """The fields of a `Query` and its `Terms`, as arrays."""

    places: Ints
    kin: Ints
    frequencies: Offsets
    counts: Floats
    sequence: Ints
    clauses: Ints  # from `holders.flattened`
    completions: Ints
    added: Ints
    basis_rows: Ints
    vector: Floats  # empty where there is no projection
