"""The static site. The same results render the same bytes."""
