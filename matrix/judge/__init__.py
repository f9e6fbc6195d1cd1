"""Derive verdicts from recorded runs. Nothing here runs or stores anything."""
