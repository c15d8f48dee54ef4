"""Each kind of fault once on each database. `python -m tests.faults` is the long run."""

import random
from collections import Counter

import pytest

from tests.faults.deployment import Deployment
from tests.faults.faults import FAULTS, restart_postgres, strike
from tests.faults.model import Group, check_all
from tests.faults.traffic import CHECKED_IN_OUTAGE


@pytest.mark.parametrize("kind", FAULTS)
def test_no_fault_loses_a_write_brings_back_a_document_or_splits_a_batch(kind, store):
    rng = random.Random(0)
    with Deployment(kind, store, seed=0) as deployment:
        for fault in FAULTS[kind]:
            strike(deployment, fault, rng)
        counts = deployment.traffic.counts
        # One restart may find every process with a write still to read.
        for _ in range(10):
            if deployment.postgres and not counts[CHECKED_IN_OUTAGE]:
                strike(deployment, restart_postgres, rng)

    assert counts[CHECKED_IN_OUTAGE] or kind != "postgres", counts
    assert min(counts["writes answered"], counts["reads checked"]) > 50, counts
    assert counts["writes failed"], "no fault was felt"


def test_the_model_catches_each_of_those():
    group = Group("g", 3)
    for state in (1, 2):
        group.sending(state)
        group.acknowledged(state, None)
    group.sending(3)
    check_all([group], group.documents(2))
    check_all([group], group.documents(3))

    for wrong in ([], group.documents(1), group.documents(3)[:2], group.documents(2)[:1] + group.documents(3)[1:]):
        with pytest.raises(AssertionError):
            check_all([group], wrong)
    group.sending(None)
    group.acknowledged(4, None)
    with pytest.raises(AssertionError):
        group.check(Counter({3: 3}), group.settled)
