"""A user's own project: its code as a dependency of a script, or its tests as the subject."""
