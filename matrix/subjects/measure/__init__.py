"""A measurement: the time, the memory or a printed number of some other subject."""
