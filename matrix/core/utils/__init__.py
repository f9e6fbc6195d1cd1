"""Files, processes, text and progress. Nothing here knows of repros or releases."""
