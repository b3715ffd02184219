"""Benchmarks of bonsai beside its peers; README.md has the method."""
