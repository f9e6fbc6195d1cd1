"""The command line: parse flags, print results and report errors. The work is done in api/."""
