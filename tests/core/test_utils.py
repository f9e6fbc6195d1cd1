"""Reading mails, and finding the names that a script leaves undefined."""

import ast

import pytest

from matrix.core.utils import names
from matrix.core.utils.mail import read_mail
from matrix.errors import InputError


def test_a_mail_that_names_no_charset_is_read_as_utf_8():
    mail = "Subject: a bug\nContent-Type: text/plain\n\nprint('naïve')\n"
    assert read_mail(mail, "bug.eml") == ("a bug", "print('naïve')\n")


def test_a_mail_with_only_html_is_refused_with_the_cause():
    with pytest.raises(InputError, match="no plain text part"):
        read_mail("Subject: a bug\nContent-Type: text/html\n\n<p>print(1)</p>\n", "bug.eml")


@pytest.mark.parametrize(
    ("code", "undefined"),
    [
        ("def load():\n    global model\n    model = 1\nload()\nprint(model)", set()),
        ("sizes = [x for x in (1, 2)]\nprint(x)", {"x"}),
    ],
)
def test_undefined_names_follow_the_scopes_of_python(code, undefined):
    assert names.undefined(ast.parse(code)) == undefined
