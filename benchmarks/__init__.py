"""make bench. docs/benchmarks.md has the method and the figures."""
