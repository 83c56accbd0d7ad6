"""The outside world: benchmarks and model sources."""
