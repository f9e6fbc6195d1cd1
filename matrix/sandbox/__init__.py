"""Run untrusted code with no network, and with access to only the files that it is given."""
