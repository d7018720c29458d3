"""The modules behind contrib/bench. docs/benchmarking.md describes the method."""


class BenchError(Exception):
    """A failure whose message tells the user the cause and the remedy."""
