"""General helpers for files, processes, text and progress, unaware of repros and releases."""
