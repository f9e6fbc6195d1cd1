import textwrap

from matrix.subjects.script.statements import shrink_statements


def raises_key_error(code):
    try:
        exec(code, {})
    except Exception as error:
        return isinstance(error, KeyError)
    return False


def test_statements_go_at_any_depth_and_the_rest_keeps_its_text():
    text = """\
        import functools
        import json

        # Not needed.
        @functools.cache
        def unused():
            return 1

        def look_up(table):
            size = len(table); size += 1
            try:
                json.dumps(table)
                # The key is absent.
                return table["b"]
            finally:
                pass

        table = {"a": 1,
                 "c": 2}
        table["d"] = 3
        look_up(table)
        """
    small = shrink_statements(textwrap.dedent(text), raises_key_error)
    assert [line for line in small.splitlines() if line] == [
        "def look_up(table):",
        "    try:",
        "        # The key is absent.",
        '        return table["b"]',
        "    finally:",
        "        pass",
        'table = {"a": 1,',
        '         "c": 2}',
        "look_up(table)",
    ]


def test_code_that_lacks_a_name_is_never_run():
    ran = []
    shrink_statements(
        "a = {}\nb = a\nb[1]\n", lambda code: ran.append(code) or raises_key_error(code)
    )
    assert ran and all(code.startswith("a = {}") for code in ran)
