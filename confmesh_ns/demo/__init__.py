"""A generated scene whose surface is known, for the demo, the tests and the benchmarks."""
