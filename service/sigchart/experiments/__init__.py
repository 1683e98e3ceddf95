"""Evaluations and benchmarks: they train or load models, and write tables and figures."""
