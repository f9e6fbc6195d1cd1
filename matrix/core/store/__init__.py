"""Records on disk, their keys and their formats."""
