"""Releases on the index, pins to lock, lock to environment, and the disk budget."""
