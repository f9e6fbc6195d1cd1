"""Renders what it is handed: for the terminal, as Markdown, JSON or CSV, and as the site."""
