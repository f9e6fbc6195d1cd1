"""Format answers and results for the terminal, and as Markdown, JSON, CSV or JUnit XML."""
