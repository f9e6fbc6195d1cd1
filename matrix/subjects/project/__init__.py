"""A user's own project: its code as a script's dependency, or its tests as the subject."""
