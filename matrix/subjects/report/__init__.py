"""Turn a bug report, as it was posted, into scripts that can be run."""
