"""From what a run did to what it means. Pure."""
