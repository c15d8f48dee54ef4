"""The long run: `python -m tests.faults --faults 200`. It ends at the first wrong answer."""

import argparse
import random
import time
from collections import Counter

from tests.faults.deployment import Deployment
from tests.faults.faults import FAULTS, strike
from tests.object_store import ObjectStore


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="in all, shared between the databases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--databases", nargs="+", choices=FAULTS, default=list(FAULTS))
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with ObjectStore() as store:
        for kind in options.databases:
            with Deployment(kind, store, options.seed) as deployment:
                struck = Counter()
                for number in range(options.faults // len(options.databases)):
                    fault, started = rng.choice(FAULTS[kind]), time.monotonic()
                    strike(deployment, fault, rng)
                    struck[fault.__name__] += 1
                    print(f"{kind} {number + 1}: {fault.__name__}, {time.monotonic() - started:.1f} s", flush=True)
                print(f"{kind}: recovered from {dict(struck)}, under {dict(deployment.traffic.counts)}", flush=True)


if __name__ == "__main__":
    main()
