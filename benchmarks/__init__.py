"""Side-by-side timings of betahat and its peers: `python -m benchmarks --help`."""
