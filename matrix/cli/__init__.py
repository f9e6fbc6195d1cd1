"""Flags in, text out, and the one error boundary. The work is done in api/."""
