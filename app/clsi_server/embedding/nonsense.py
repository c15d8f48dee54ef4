"""Telling a query that means nothing by its vector, since models put all such strings close together.

Its cosine with the documents cannot tell: under MiniLM, `xqzvk` has 0.8 with the nearest of 45,000 names.
"""

import numpy as np

from clsi_server.arrays import Floats
from clsi_server.embedding.model import EmbeddingModel

_NONSENSE = (
    "qzxv jkwp|xkcdq|asdfgh|zzyxqw vbnmp|blorfle snizzik|wqrtp lkjhg mnbvc|ghjk|fnorgle|kdjfsl|plimtrosk|uuuuuu|"
    "dfgdfg ertert|7hq2k9|skrumbix|oiuyt|thrandibulex"
)
_SENSE = (
    "weather|kitchen table|invoice|mountain|password reset|violin|headache|cheap flights|democracy|elephant|software|"
    "wedding dress|holiday|chemistry|refund|football"
)
# A model tells the two apart if their means' squared distance is this many times what chance would give.
_CLEAR = 1.5


class Nonsense:
    def __init__(self, model: EmbeddingModel) -> None:
        groups = [np.array([*filter(len, model.documents(texts.split("|")))]) for texts in (_NONSENSE, _SENSE)]
        self._means: list[Floats] = []
        if min(map(len, groups)) > 1:
            nonsense, sense = (group.mean(axis=0) for group in groups)
            by_chance = sum(group.var(axis=0, ddof=1).sum() / len(group) for group in groups)
            if np.square(nonsense - sense).sum() > _CLEAR * by_chance:
                self._means = [nonsense, sense]

    def holds(self, vector: Floats) -> bool:
        """Whether it is nearer to the mean of the random strings than to that of the ordinary words."""
        distances = [np.linalg.norm(vector - mean) for mean in self._means if len(mean) == len(vector)]
        return bool(distances and distances[0] < distances[1])
