"""The servers that benchmarks start, on loopback, and drive over HTTP."""
