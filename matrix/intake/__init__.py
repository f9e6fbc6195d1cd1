"""What users hand in: scripts, bug reports, freeze files and the grid's config."""
