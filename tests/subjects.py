"""A small collection whose subjects are known, for the tests of exploring."""

import random
from types import SimpleNamespace

from clsi_server.settings import Settings

# Each subject has its own words, and two halves with a few more.
SUBJECTS = {
    "cooking": ("recipes baking ovens butter", "bread yeast dough", "onions soups garlic"),
    "space": ("NASA orbiting telescopes rockets", "Jupiter moons craters", "galaxies quasars nebulae"),
    "money": ("savings accounts banking taxes", "mortgages lenders houses", "shares dividends traders"),
}


def words_of(subject):
    return set(" ".join(SUBJECTS[subject]).split())


def subject_documents(each=40, seed=0, prefix=""):
    """Ids such as `space-7`. Even numbers are of a subject's first half, and odd ones of its second."""
    rng, documents = random.Random(seed), []
    for kind, (subject, (common, *halves)) in enumerate(SUBJECTS.items()):
        for number in range(each):
            words = rng.choices(common.split(), k=8) + rng.choices(halves[number % 2].split(), k=5)
            text = " of the ".join(rng.sample(words, len(words)))
            documents.append({"id": f"{prefix}{subject}-{number}", "text": text, "kind": kind, "n": number})
    return documents


def subject_of(id):
    return id.split("-")[-2]


def state_of(snapshot):
    """All that exploring reads of a state."""
    return SimpleNamespace(snapshot=snapshot, settings=Settings(), neural=None)
