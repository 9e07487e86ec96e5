"""Sends an alert by SMTP."""

from __future__ import annotations

import smtplib
import ssl
from collections.abc import Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from starloom import EnvironmentFailure, names
from starloom_scheduler.alerts.message import Message
from starloom_scheduler.alerts.options import Smtp, addresses_of

_PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_SECONDS_TO_ANSWER = 20


def send_mail(smtp: Smtp, folder: Path, owners: Sequence[str], message: Message) -> None:
    recipients, (sender,) = addresses_of(owners), addresses_of([smtp.sender])
    if not recipients:
        raise EnvironmentFailure("None of the model's `owners` has an address.")
    mail = EmailMessage()
    mail["From"], mail["To"] = _one_line(smtp.sender), ", ".join(recipients)
    mail["Subject"] = _one_line(message.subject)
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain=sender.partition("@")[2])
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.body, cte="quoted-printable")
    try:
        refused = _deliver(smtp, _tls_context(smtp, folder), mail, sender, recipients)
    except smtplib.SMTPRecipientsRefused:
        refused = recipients
    except smtplib.SMTPAuthenticationError as error:  # The server's reply may repeat the password.
        raise EnvironmentFailure(
            f"The server refused `user` and `password`, with code {error.smtp_code}."
        ) from None
    except OSError as error:
        raise EnvironmentFailure(f"{smtp.host}: {error}") from None
    if refused:
        raise EnvironmentFailure(f"The server refused {names.listed(refused)}.")


def _deliver(
    smtp: Smtp, trust: ssl.SSLContext, mail: EmailMessage, sender: str, recipients: list[str]
) -> list[str]:
    """Returns the recipients that were refused."""
    port = smtp.port or _PORTS[smtp.tls]
    server = (
        smtplib.SMTP_SSL(smtp.host, port, timeout=_SECONDS_TO_ANSWER, context=trust)
        if smtp.tls == "implicit"
        else smtplib.SMTP(smtp.host, port, timeout=_SECONDS_TO_ANSWER)
    )
    with closing(server):
        if smtp.tls == "starttls":
            server.starttls(context=trust)
        if smtp.user and smtp.password:
            server.login(smtp.user, smtp.password.get_secret_value())
        refused = server.send_message(mail, sender, recipients)
        with suppress(OSError):
            server.quit()
    return list(refused)


def _tls_context(smtp: Smtp, folder: Path) -> ssl.SSLContext:
    path = folder / Path(smtp.ca_file).expanduser() if smtp.ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        raise EnvironmentFailure(f"Cannot read the `ca_file` {path}: {error.strerror}.") from None


def _one_line(text: str) -> str:
    """A header must have no line break, also not inside an encoded word, which starts with =?."""
    visible = "".join(each if each.isprintable() else " " for each in text)
    return " ".join(visible.split()).replace("=?", "= ?")
