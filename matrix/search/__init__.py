"""Where to probe next, what changed, and whose fault it is. Handed its probe as a callable."""
