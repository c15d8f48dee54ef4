"""Measurements of the service, each run from the checkout as `python -m benchmarks.NAME`."""
