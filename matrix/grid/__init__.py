"""The grid: combinations of pins, the schedule that runs them, and queries over the results."""
