"""Argument parsing, wiring, and the one error boundary."""
