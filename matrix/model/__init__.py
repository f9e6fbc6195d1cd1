"""Frozen records, and the versions and requirements that they are made of."""
