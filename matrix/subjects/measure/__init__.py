"""Measure the time, the memory or a printed number of another subject."""
