"""The tasks that generate cases and write one as text. They run with onnx and onnxruntime."""

from __future__ import annotations

import os
import pickle
import random
import signal
import warnings
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import Any

import _task
import numpy as np
import onnx
from _case import Case, case_of, load
from _case_text import case_text, smaller
from _chains import chain
from _forms import FORMS, Form, older_opsets
from _references import with_expected
from onnx import numpy_helper
from onnx.backend.test.loader import load_model_tests

_CHAINS = 400
_PAIRS = 8
"""How many seeded pairs of forms are tried on an operator's first test."""
_MOST_VALUES = 20_000
_MOST_TEXTS = 24
_RANDOM = ("Random", "Bernoulli", "Multinomial")
Recipe = tuple[int, list[str]]
"""A case's tier, and the names of its forms. Lower tiers find more, and are run first."""


def generate(only: list[str]) -> dict[str, Any]:
    """Write every case whose name or operator matches a glob, and return where each lies."""

    def matches(*names: str) -> bool:
        return not only or any(fnmatchcase(n.lower(), g.lower()) for n in names for g in only)

    cases, seen = {}, set()
    with_expected(chain(0))  # What the references load on first use is then in every fork.
    with (_task.OUT / "cases.bin").open("wb") as file:
        for base, case, forms, recipes in _families():
            operators = list(dict.fromkeys(node.op_type for node in case.nodes))
            named = {"+".join([base, *names]): (tier, names) for tier, names in recipes}
            named = {name: recipe for name, recipe in named.items() if matches(name, *operators)}
            for name, data in _isolated(_varied(case, forms, named)) if named else ():
                if data not in seen:
                    seen.add(data)
                    place = {"start": file.tell(), "size": file.write(data)}
                    cases[name] = place | {"operators": operators, "tier": named[name][0]}
    return {"cases": cases}


def _families() -> Iterator[tuple[str, Case, dict[str, Form], list[Recipe]]]:
    """Yield each node test and each chain, with its forms and the ways to combine them."""
    by_operator: dict[str, list[tuple[str, Case]]] = {}
    for name, case in _node_tests():
        by_operator.setdefault(case.nodes[-1].op_type, []).append((name, case))
    for operator, tests in by_operator.items():
        # The typical test is the smallest one of floats that has some data to vary.
        tests.sort(key=lambda test: (not _is_typical(test[1]), len(test[0]), test[0]))
        for rank, (name, case) in enumerate(tests):
            forms = FORMS | older_opsets(case)
            recipes: list[Recipe] = [(2, []), (2, ["const"]), (1, ["const", "symbolic"])]
            varied = [form for form in forms if form != "const"]
            rng = random.Random(name)
            if rank == 0:
                recipes += [(0, [form]) for form in varied]
                recipes += [(0, ["const", form]) for form in varied]
                recipes += [
                    (1, ["const", *sorted(rng.sample(varied, 2), key=_last)]) for _ in range(_PAIRS)
                ]
            else:
                recipes += [(1, ["const", rng.choice(varied)])]
            yield name, case, forms, recipes if not operator.startswith(_RANDOM) else []
    for seed in range(_CHAINS):
        try:
            case = chain(seed)
        except Exception:  # A step did not fit the last one's shape.
            continue
        form = ["batch", "folded", "symbolic"][seed % 3]
        yield f"chain{seed}", case, FORMS, [(1, [] if seed % 2 else [form])]


def _last(form: str) -> bool:
    """Tell whether a form declares sizes, and so must follow those that change them."""
    return form in {"batch", "symbolic", "unsized"}


def _is_typical(case: Case) -> bool:
    return any(x.dtype == "float32" and x.size > 2 for x in list(case.values.values())[:1])


def _node_tests() -> Iterator[tuple[str, Case]]:
    """Yield ONNX's node tests whose inputs are small plain tensors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    for test in sorted(tests, key=lambda test: test.name):
        if "_expanded" in test.name:
            continue
        try:
            case = _saved(Path(test.model_dir), "test_data_set_0") if not test.model else None
            case = case or case_of(test.model, list(map(_array, test.data_sets[0][0])), [])
            plain = all(_task.is_plain(x) and x.dtype.kind in "fiub" for x in case.values.values())
            case.model()
        except Exception:  # It takes a sequence or an optional value.
            continue
        if plain and sum(x.size for x in case.values.values()) <= _MOST_VALUES:
            yield test.name.removeprefix("test_"), case.but(expected=[])


def _array(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, (np.generic, int, float)) else value


def _saved(folder: Path, data: str = ".") -> Case:
    """Read a case in ONNX's own layout."""
    inputs, expected = (
        [
            _array(onnx.load_tensor(str(folder / data / f"{kind}_{number}.pb")))
            for number in range(len(list((folder / data).glob(f"{kind}_*.pb"))))
        ]
        for kind in ("input", "output")
    )
    return case_of(onnx.load(folder / "model.onnx"), inputs, expected)


def _varied(
    case: Case, forms: dict[str, Form], named: dict[str, Recipe]
) -> list[tuple[str, Callable[[], bytes | None]]]:
    """Return, for each recipe, a function that gives its case if that counts."""

    def make(names: list[str]) -> Callable[[], bytes | None]:
        def made() -> bytes | None:
            varied: Case | None = case
            for name in names:
                # `const` is only the setting for the other forms, so it may have nothing to do.
                varied = varied and (forms[name](varied) or (varied if name == "const" else None))
            varied = varied and with_expected(varied)
            return varied.dumps() if varied else None

        return made

    return [
        (name, make(names)) for name, (_, names) in sorted(named.items(), key=lambda x: len(x[0]))
    ]


def _isolated(work: list[tuple[str, Callable[[], Any]]]) -> Iterator[tuple[str, Any]]:
    """Yield the results that are not None, computed in a fork: a reference may crash or hang."""
    while work:
        reader, writer = os.pipe()
        if not (child := os.fork()):
            with os.fdopen(writer, "wb", buffering=0) as pipe, np.errstate(all="ignore"):
                try:
                    for _, compute in work:
                        signal.alarm(20)
                        pipe.write(pickle.dumps(compute()))
                finally:
                    os._exit(0)
        os.close(writer)
        with os.fdopen(reader, "rb") as pipe:
            while work and pipe.peek():
                name, _ = work.pop(0)
                if (result := pickle.load(pipe)) is not None:
                    yield name, result
        os.waitpid(child, 0)
        del work[:1]  # This is the one that ended the child, if any is left.


def write(source: str, start: int = 0, size: int = 0) -> dict[str, Any]:
    """Write a case as Python, smallest version first. The last version is the case itself.

    `source` is a file of generated cases, or a folder in ONNX's own layout.
    """
    case = case_of(*load(source, start, size)) if size else _saved(Path(source))

    with_expected(chain(0))

    def text(version: Case) -> Callable[[], Any]:
        return lambda: case_text(version, with_expected)

    versions: Iterable[Case] = islice(smaller(case), 4 * _MOST_TEXTS)
    texts = [found for _, found in _isolated([("", text(each)) for each in versions])]
    return {"texts": [*texts[:_MOST_TEXTS], case_text(case, None)]}


if __name__ == "__main__":
    _task.main(generate, write)
