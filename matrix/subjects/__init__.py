"""The kinds of subject, each in a folder of its own. Only api/ imports these.

A folder's subject.py has `load(argument, loader)`, which returns None for what is not its kind, and
`KINDS`, which maps a stored `Repro.kind` to its class.
"""

FOLDERS = ("model", "project", "report", "script")
"""In the order in which they are offered what `--repro` names. measure/ wraps any of them."""
