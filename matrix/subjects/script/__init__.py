"""Scripts, and their variants: pytest files, suites of cases, and commands."""
