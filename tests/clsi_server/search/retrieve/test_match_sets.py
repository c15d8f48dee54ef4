"""Which documents `match=all` and `match=auto` keep, against sets and a plain BM25."""

import math
import random
from collections import Counter

import pytest

from clsi_server.search import matching
from clsi_server.search.request import SearchRequest
from clsi_server.settings import Settings
from tests.indexes import rewritten

# Too short to be split, and none is two others joined. Their lists differ enough in length to be read in every way.
WORDS = [f"{a}{b}x" for a in "bcdfghjklm" for b in "bcdfghjklmnpqrstvwxz"]
CHANCES = [1 / rank**1.3 for rank in range(1, len(WORDS) + 1)]


@pytest.fixture(scope="module")
def collection():
    rng = random.Random(0)

    def document():
        return {"text": " ".join(rng.choices(WORDS, CHANCES, k=rng.randint(1, 20))), "n": rng.randrange(3)}

    snapshot, live = rewritten(document, 4400, language="other", searchable={"text": 1}, rank=2)
    texts = {key: Counter(each["text"].split()) for key, each in live.items()}
    mean, scores = sum(text.total() for text in texts.values()) / len(texts), {word: {} for word in WORDS}
    frequencies = Counter(word for text in texts.values() for word in text)
    for key, text in texts.items():
        for word, count in text.items():
            idf = math.log(1 + (len(texts) - frequencies[word] + 0.5) / (frequencies[word] + 0.5))
            scores[word][key] = idf * count / (count + 1.2 * (0.25 + 0.75 * text.total() / mean))
    return snapshot, scores, {None: set(live), "n = 1": {key for key in live if live[key]["n"] == 1}}


def queries(size):
    rng = random.Random(size)
    return [rng.sample(WORDS[:3] + rng.sample(WORDS[3 : rng.choice([12, 200])], 4), size) for _ in range(40)]


def matched(snapshot, words, **options):
    matches = matching(snapshot, SearchRequest(q=" ".join(words), typos=False, **options), Settings())
    assert matches.total == len(matches.rows)
    return dict(zip(map(snapshot.id, matches.rows.tolist()), matches.scores.tolist(), strict=True))


@pytest.mark.parametrize("filter", [None, "n = 1"])
@pytest.mark.parametrize("mode", ["keyword", "hybrid"])
@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_all_keeps_the_documents_with_every_word(collection, size, mode, filter):
    snapshot, scores, scopes = collection
    expected = [scopes[filter].intersection(*(scores[word] for word in words)) for words in queries(size)]

    found = [set(matched(snapshot, words, match="all", mode=mode, filter=filter)) for words in queries(size)]

    assert found == expected
    assert sum(map(bool, expected)) > 10


@pytest.mark.parametrize("filter", [None, "n = 1"])
@pytest.mark.parametrize("size", [1, 2, 3, 4, 6, 7])
def test_auto_adds_those_that_score_above_a_share_of_the_best_with_every_word(collection, size, filter):
    snapshot, scores, scopes = collection
    added = dropped = 0

    for words in queries(size):
        lists = [{key: scores[word][key] for key in scores[word].keys() & scopes[filter]} for word in words]
        bm25 = sum(map(Counter, lists), Counter())
        full = set(bm25).intersection(*(each for each in lists if each))
        share = 0.4 if size > 6 else 1 if size < 3 or len(full) >= 10 else 0.65
        floor = max(share * max((bm25[key] for key in full), default=0), 0.4 * max(bm25.values(), default=0))

        found = matched(snapshot, words, mode="keyword", filter=filter)

        # Scores are float32, so one that lies on the floor may fall either way.
        above, not_below = ({key for key in bm25 if bm25[key] > floor * margin} for margin in (1.00001, 0.99999))
        assert full | above <= found.keys() <= full | not_below, words
        ratios = [score / bm25[key] for key, score in found.items()] or [1]
        assert max(ratios) == pytest.approx(min(ratios), rel=1e-5)
        added, dropped = added + len(found) - len(full), dropped + len(bm25) - len(found)
    assert size == 1 or (added and dropped)
