"""Where a subject meets the runner and the search: the `Subject` protocol, and the session."""
