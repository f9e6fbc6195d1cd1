"""From a report as it was posted to the plain scripts that it may mean. It runs nothing."""
