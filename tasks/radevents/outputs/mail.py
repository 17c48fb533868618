"""Send plain text through the site's SMTP server. A password goes only to a server whose certificate is verified."""

import os
import smtplib
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid

from radevents.errors import RadeventsError, UsageError
from radevents.settings import Digest

PORTS = {"none": 25, "starttls": 587, "tls": 465}
# The first that fits counts.
CAUSES = {
    ssl.SSLCertVerificationError: "its certificate is not trusted, or is for another name: see smtp_ca_file",
    ssl.SSLError: "it does not speak TLS there: check smtp_security and smtp_port",
    smtplib.SMTPAuthenticationError: "it refused the login",
    smtplib.SMTPNotSupportedError: "it offers no STARTTLS, or no login: check smtp_security and smtp_user",
    smtplib.SMTPRecipientsRefused: "it refused every address in `to`",
    smtplib.SMTPSenderRefused: "it refused the sender, or wants a login first",
    smtplib.SMTPServerDisconnected: "it closed the connection, or gave no answer within timeout_seconds",
    smtplib.SMTPException: "it refused the message",
    UnicodeError: "a login or a host name has letters that SMTP cannot send",
    OSError: "it cannot be reached",
}


class NotSent(RadeventsError):
    """The message has certainly reached nobody, so it may be tried again."""


class PartlySent(RadeventsError):
    """The server took the message for some of its addresses only."""


@contextmanager
def mail_server(settings: Digest) -> Iterator[Callable[[str, str], None]]:
    """Connect and log in. Gives the function that sends a subject and a text."""
    security = settings.smtp_security or ("starttls" if settings.smtp_user else "none")
    password = os.environ.get(settings.smtp_password_env or "", "")
    if settings.smtp_user and not password:
        raise UsageError(f"the environment variable {settings.smtp_password_env}, for the password, is not set")
    trusted = ssl.create_default_context(cafile=settings.smtp_ca_file)
    address = settings.smtp_host or "", settings.smtp_port or PORTS[security], socket.gethostname()
    with ExitStack() as stack:
        with _in_our_words(is_handing_over=False):
            if security == "tls":
                server: smtplib.SMTP = smtplib.SMTP_SSL(*address, timeout=settings.timeout_seconds, context=trusted)
            else:
                server = smtplib.SMTP(*address, timeout=settings.timeout_seconds)
            stack.enter_context(closing(server))
            if security == "starttls":
                server.starttls(context=trusted)
            if settings.smtp_user:
                server.login(settings.smtp_user, password)

        def send(subject: str, text: str) -> None:
            with _in_our_words(is_handing_over=True):
                refused = server.send_message(_mail(settings, subject, text))
            with suppress(OSError):
                server.quit()
            if refused:
                raise PartlySent(f"the mail server refused {', '.join(refused)}, and took it for the others")

        yield send


def _mail(settings: Digest, subject: str, text: str) -> EmailMessage:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = settings.sender, ", ".join(settings.to), subject
    mail["Date"], mail["Auto-Submitted"] = formatdate(localtime=True), "auto-generated"
    mail["Message-ID"] = make_msgid(domain=(settings.sender or "").rpartition("@")[2])
    mail.set_content(text, cte="quoted-printable" if not text.isascii() else "7bit")
    return mail


@contextmanager
def _in_our_words(is_handing_over: bool) -> Iterator[None]:
    """A server's answer may repeat what it was sent. If it falls silent over a message, that may have gone."""
    try:
        yield
        return
    except (OSError, UnicodeError) as error:
        cause = next(cause for kind, cause in CAUSES.items() if isinstance(error, kind))
        cause += f" (SMTP code {error.smtp_code})" if isinstance(error, smtplib.SMTPResponseException) else ""
        is_refusal = isinstance(error, smtplib.SMTPResponseException | smtplib.SMTPRecipientsRefused)
    raise (RadeventsError if is_handing_over and not is_refusal else NotSent)(f"the mail server failed: {cause}")
