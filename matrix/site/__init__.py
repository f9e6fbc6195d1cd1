"""Render the static site. The same results always give the same bytes."""
