"""Benchmarks, each beside its baseline. docs/performance.md has the figures."""
