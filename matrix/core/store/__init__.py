"""The result store: its records on disk, their keys and their formats."""
