"""Rates, latencies and memory over HTTP, beside OpenSearch."""
