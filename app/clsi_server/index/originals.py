"""Back from a batch's tokens to the text as it was written."""

from typing import Any

import msgspec

from clsi_server.budget import spend
from clsi_server.index.flatten import MOST_NUMBERS, Leaves, flatten, whole_number
from clsi_server.index.segment import Segment
from clsi_server.text import locate_stripped, strip_markup

# Parsing a body and walking its values, where each value is as short as can be.
NS_A_PARSED_BYTE = 100


class Original:
    """A stored document, from which the strings that its batch split are read again."""

    __slots__ = ("_leaves", "_row", "_segment", "_value")

    def __init__(self, segment: Segment, row: int, body: msgspec.Raw | None = None) -> None:
        """`body` is the whole document, where the caller has it at hand."""
        self._segment, self._row = segment, row
        spend(NS_A_PARSED_BYTE * segment.batch.bodies.sizes.item(row))
        self._value: dict[str, Any] = msgspec.json.decode(segment.batch.bodies.view(row) if body is None else body)
        self._leaves: dict[str, Leaves] = {}

    def texts(self, field: str, count: int) -> list[str]:
        """The strings of a field and then its whole numbers, of which the batch has `count`."""
        value = self._value.get(field)
        if type(value) is str and "." not in field:
            return [value]
        self._leaves = self._leaves or flatten([self._value])
        values = self._leaves[field].values
        texts = [value for value in values if type(value) is str]
        numbers = [str(number) for number in map(whole_number, values) if number is not None]
        texts += numbers if len(numbers) <= MOST_NUMBERS else []
        while len(texts) > count:  # A batch leaves out the document's own id.
            texts.remove(self._segment.batch.ids[self._row])
        return texts

    def written(self, text: int, first: int, last: int) -> str:
        """What one of the row's texts has from its token `first` to its token `last`, before folding, less markup."""
        batch = self._segment.batch
        fields = batch.forward.take([self._row]).text_fields.tolist()
        field = fields[text]
        string: str = self.texts(batch.fields[field], fields.count(field))[text - fields.index(field)]
        string = strip_markup(string)
        spans = locate_stripped(string)[2]
        return string[spans[first, 0] : spans[last, 1]]
