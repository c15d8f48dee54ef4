"""The long run: `python -m tests.faults --faults 1000 --jobs 3`. It ends at the first wrong answer."""

import argparse
import multiprocessing
import random
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.tables import markdown_table
from tests.faults.deployment import Deployment
from tests.faults.faults import FAULTS, restart_postgres, strike
from tests.faults.traffic import CHECKED_IN_OUTAGE
from tests.object_store import ObjectStore

NAMES = list(dict.fromkeys(fault.__name__ for faults in FAULTS.values() for fault in faults))
RECOVERED = "faults recovered from"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="in all, shared between the databases and the jobs")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--databases", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--jobs", type=int, default=1, help="deployments side by side, which share nothing")
    parser.add_argument("--only", nargs="+", choices=NAMES, default=NAMES, metavar="FAULT", help=", ".join(NAMES))
    options = parser.parse_args()
    options.choices = {
        kind: chosen
        for kind in options.databases
        if (chosen := [fault for fault in FAULTS[kind] if fault.__name__ in options.only])
    }
    if options.jobs < 1 or not options.choices:
        parser.error("there must be a job, and a fault that one of the databases can have")
    return options


def share(total, parts, part):
    return len(range(part, total, parts))


def run_job(options, job, failed):
    """This job's share of the faults, on each database in turn. Returns the counts by database."""
    counts = {kind: Counter() for kind in options.choices}
    try:
        with ObjectStore() as store:
            for place, kind in enumerate(options.choices):
                faults = share(share(options.faults, len(options.choices), place), options.jobs, job)
                if faults and not failed.is_set():
                    with Deployment(kind, store, f"{options.seed} {job} traffic") as deployment:
                        strike_often(deployment, faults, options, job, failed, counts[kind])
    except BaseException:  # pytest's skip, for a missing program, is no Exception
        failed.set()
        traceback.print_exc()
    return counts


def strike_often(deployment, faults, options, job, failed, counts):
    rng = random.Random(f"{options.seed} {job} {deployment.kind}")
    try:
        for number in range(faults):
            if failed.is_set():
                return
            fault, started = rng.choice(options.choices[deployment.kind]), time.monotonic()
            strike(deployment, fault, rng)
            counts.update([RECOVERED, fault.__name__])
            seconds = time.monotonic() - started
            print(f"job {job}, {deployment.kind} {number + 1}/{faults}: {fault.__name__}, {seconds:.1f} s", flush=True)
    finally:
        counts.update(deployment.traffic.counts)


def table(counts):
    total = sum(counts.values(), Counter())
    rows = dict.fromkeys([RECOVERED, *filter(total.get, NAMES), *sorted(total), CHECKED_IN_OUTAGE])
    cells = [[row, *(f"{column[row]:,}" for column in [*counts.values(), total])] for row in rows]
    return markdown_table(["", *counts, "in all"], cells)


def main():
    options, started = parse_arguments(), time.monotonic()
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(options.jobs, context) as pool:
        failed = manager.Event()
        jobs = [pool.submit(run_job, options, job, failed) for job in range(options.jobs)]
        counts = {kind: sum((job.result()[kind] for job in jobs), Counter()) for kind in options.choices}
        print(f"\n{table(counts)}\n\n{time.monotonic() - started:.0f} s")
        if failed.is_set():
            sys.exit("FAILED: see the error above.")
    postgres = counts.get("postgres", Counter())
    if postgres[restart_postgres.__name__] and not postgres[CHECKED_IN_OUTAGE]:
        sys.exit("FAILED: no read was answered while Postgres was down.")
