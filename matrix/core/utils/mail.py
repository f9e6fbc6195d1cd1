"""Read a saved mail, such as a report from a mailing list or a patch from `git format-patch`."""

import email
import email.policy
import re

from matrix.errors import InputError

_MAIL = re.compile(r"(From .*\n)?([\w-]+:.*\n([ \t].*\n)*){0,200}?(Subject|MIME-Version):")


def read_mail(text: str, where: str) -> tuple[str, str]:
    """Return a mail's subject and its decoded body. A text that is no mail is its own body."""
    if not _MAIL.match(text):
        return "", text
    # A body that is not encoded keeps its headers, so that line numbers match the file.
    try:
        message = email.message_from_bytes(text.encode(), policy=email.policy.default)
        subject, body = str(message["Subject"] or ""), message.get_body(("plain",))
        if not message["Content-Type"] and not message["Content-Transfer-Encoding"]:
            return subject, text
        if not body:
            raise ValueError("it has no plain text part")
        if not body.get_content_charset():
            body.set_param("charset", "utf-8")
        return subject, body.get_content().replace("\r\n", "\n")
    except (LookupError, ValueError, AttributeError) as error:
        raise InputError(
            f"{where} is a mail that cannot be read ({error}); save its text"
        ) from None
