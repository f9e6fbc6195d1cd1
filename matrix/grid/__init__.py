"""Combinations of pins, the schedule, and the queries over stored results."""
