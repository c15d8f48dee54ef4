"""Each segment's postings, against counting the words of its documents."""

import json
import random
from collections import Counter, defaultdict

from clsi_server.index.vocabulary import OWN_FORMS
from clsi_server.text import split
from tests.indexes import postings_of, rewritten, snapshot_of

ENDINGS = ["", "s", "ed", "edly", "er", "ers", "ing", "ion", "ions", "ive", "ivity"]
ENDINGS += ["ingly", "ively", "ives", "iveness", "ivities", "able", "ables", "ible"]
WORDS = [*(f"connect{ending}" for ending in ENDINGS), "the", "fox", "foxes", "red-fox", "redFox", "море"]
WEIGHTS = {"title": 2.0, "text": 1.0, "tag": 0.25}


def test_a_term_lists_its_rows_in_order_with_their_weighted_counts_and_spellings():
    rng = random.Random(0)

    def document():
        return {field: " ".join(rng.choices(WORDS, k=rng.randrange(5))) for field in [*WEIGHTS, "unsearched"]}

    snapshot, _ = rewritten(document, 200, language="english", searchable=WEIGHTS, rank=2)

    for segment, start in zip(snapshot.segments, snapshot.starts, strict=True):
        words, spellings = segment.batch.words.tolist(), defaultdict(list)
        term_of = dict(zip(words, snapshot.model.lexicon.analyser.terms(words), strict=True))
        for word in sorted(words, reverse=True):
            spellings[term_of[word]].append(word)
        counts, forms = defaultdict(Counter), defaultdict(Counter)
        for row in range(len(segment)):
            body = json.loads(bytes(snapshot.body(start + row)) or "{}")
            for field, weight in WEIGHTS.items():
                for word in split(body.get(field, "")):
                    term = term_of[word.text]
                    counts[term][row] += 16 * weight
                    forms[term][row] |= 1 << min(spellings[term].index(word.text), OWN_FORMS)
        vocabulary = segment.inverted.vocabulary
        for at, term in enumerate(segment.terms.tolist()):
            own = vocabulary.form_words[slice(*vocabulary.form_offsets[at : at + 2])]
            assert postings_of(segment, at) == [
                (row, count, forms[term][row]) for row, count in counts[term].items()
            ], term
            assert [words[word] for word in own] == spellings[term]
        assert len(spellings["connect"]) > OWN_FORMS + 1 or start


def test_parts_of_words_and_whole_numbers_are_terms_that_the_basis_leaves_out():
    documents = {
        f"d{n}": {"text": f"getUser {'red fox' if n % 2 else 'oak den'}", "year": 1990 + n % 2} for n in range(20)
    }

    snapshot = snapshot_of(documents, language="other")

    terms = snapshot.segments[0].terms.tolist()
    assert {"get", "user"} <= set(terms)
    assert any(term.endswith("1990") for term in terms)
    assert set(snapshot.model.space.terms.tolist()) == {"getuser", "red", "fox", "oak", "den"}
