"""Sources of builds that are finer than releases: nightlies, commits and patches."""
