"""Storing a source's pieces in a collection: all of them, or only what differs."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

from xxhash import xxh3_64_hexdigest

from clsi_client import Collection
from clsi_server.cli.ledger import Ledger, scratch_errors
from clsi_server.cli.outcome import BAD_INPUT, Outcome
from clsi_server.cli.pieces import Piece
from clsi_server.cli.terminal import Report
from clsi_server.formats.ids import unlabel
from clsi_server.formats.records import parse_body


class Writer:
    """Sends each piece as it comes."""

    def __init__(self, collection: Collection, ledger: Ledger, outcome: Outcome) -> None:
        self.collection = collection
        self.ledger = ledger
        self.outcome = outcome
        self.written = 0

    def take(self, piece: Piece) -> None:
        self._send(piece, self._see)

    def _see(self, ids: list[str]) -> int:
        number = self.ledger.see(ids)
        self.outcome.count = self.ledger.distinct
        return number

    def _send(self, piece: Piece, stored: Callable[[list[str]], object]) -> None:
        parts = self.collection.add_lines(
            piece.bodies, piece.places.__getitem__, id_field=piece.id_field, types=piece.types
        )
        try:
            for part, answer in parts:
                self.written += answer.count
                self.outcome.revision = answer.revision
                stored(piece.ids[part])
        except BAD_INPUT as error:
            if piece.path is not None:
                raise
            # Prose comes from many files, so a document that the service refuses must not hold back the rest.
            if len(piece.ids) == 1:
                self.outcome.fail(piece.places[0], error)
            else:
                for half in piece.halves():
                    self._send(half, stored)


class Comparer(Writer):
    """Puts aside the documents that differ from the collection's, to be sent once the whole source is known.

    Only then can it be said how much a sync would delete, and which document is the last with its id.
    """

    def __init__(self, collection: Collection, ledger: Ledger, outcome: Outcome, spool: IO[bytes]) -> None:
        super().__init__(collection, ledger, outcome)
        self._differing = 0
        self._spool = spool

    def take(self, piece: Piece) -> None:
        number = self._see(piece.ids)
        digests = dict(zip(piece.ids, map(_digest, piece.ids, piece.bodies), strict=True))
        if (differing := self.ledger.differing(digests)) or piece.types:
            last = {id: index for index, id in enumerate(piece.ids)}
            with scratch_errors():
                pickle.dump((number, piece.only([last[id] for id in differing])), self._spool)
            self._differing += len(differing)

    def send_differences(self, report: Report) -> None:
        refused = set()
        for piece in self._spooled():
            report(f"{self.written:,} written", self.written / max(self._differing, 1))
            try:
                if (piece.ids or piece.types) and piece.path not in refused:
                    self._send(piece, lambda _: None)
            except BAD_INPUT as error:
                refused.add(piece.path)
                self.outcome.fail(piece.path, error)

    def _spooled(self) -> Iterator[Piece]:
        self._spool.seek(0)
        has_repeats = self.ledger.seen > self.ledger.distinct
        with suppress(EOFError):
            while True:
                number, piece = pickle.load(self._spool)
                yield piece.only(self.ledger.last_seen_in(number, piece.ids)) if has_repeats else piece


def _digest(id: str, body: bytes) -> str:
    """Of the body as the service would store it."""
    if "-" in id and body.startswith(b'{"_id":'):
        body = unlabel(id, body, parse_body(body))
    return xxh3_64_hexdigest(body)
