"""Run by scripts/benchmark; docs/benchmarks.md has the methods and the results."""
