"""Gives a renamed thing its old name again, on the releases that lack the old one."""

import importlib
import sys
import types


def stand_in(old: str, new: str) -> None:
    if _find(old) is not None or (thing := _find(new)) is None:
        return
    home, _, name = old.rpartition(".")
    setattr(_module(home), name, thing)
    if isinstance(thing, types.ModuleType):
        sys.modules[old] = thing


def _module(dotted: str) -> object:
    if (found := _find(dotted)) is None:
        home, _, name = dotted.rpartition(".")
        found = sys.modules[dotted] = types.ModuleType(dotted)
        setattr(_module(home), name, found)
    return found


def _find(dotted: str) -> object:
    """None also where the package does not load, which the script's own import will show."""
    home, _, name = dotted.rpartition(".")
    try:
        return (
            getattr(_find(home), name, None)
            if home and hasattr(_find(home), name)
            else importlib.import_module(dotted)
        )
    except Exception:
        return None
