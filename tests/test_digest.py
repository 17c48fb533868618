"""The morning digest, through real SMTP servers, and the status for monitors."""

import json
import re
import shutil
import ssl
import time
from contextlib import contextmanager
from datetime import date
from pathlib import Path

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from airflow.sdk import BaseNotifier

from conftest import Site
from radevents.errors import RadeventsError, UsageError
from radevents.lake.decisions import decide
from radevents.lake.home import Home
from radevents.outputs.digest import draft_digest, send_digest
from radevents.pipeline import build_corpus
from radevents.settings import Digest, read_settings
from servers import free_port

pytestmark = pytest.mark.slow
ADVICE = "IMPRESSION: Left lung nodule. Recommend chest CT in 3 months."
NO_ADVICE = "FINDINGS: Solid 12 mm nodule in the left lower lobe."
CRITICAL = "IMPRESSION: Large left pneumothorax."
NOTIFIED = []


def report(number, text, day="2026-01-05"):
    about = {"patient_id": f"Zebulon{number}", "patient_name": "Zebulon", "birth_date": "1960-01-01"}
    return {"report_id": f"Zebulon{number}", "exam": "CT chest", "report_time": day, "text": text, **about}


def counts(mail):
    return [tuple(map(int, pair)) for pair in re.findall(r"(\d+) new, (\d+) in all", mail.get_payload())]


def status(site, capsys, *options):
    capsys.readouterr()
    code = site.command("status", "--format", "json", *options)
    state = json.loads(capsys.readouterr().out)
    assert code == int(not state["is_healthy"]) == int(bool(state["problems"]))
    return state


def test_each_digest_counts_what_is_new_since_the_last_that_was_sent(site, mailbox, monkeypatch, capsys):
    def configure(port, first=""):
        mail = f'smtp_host = "127.0.0.1"\nsmtp_port = {port}\nsender = "r@example.org"\nto = ["{mailbox.address}"]'
        site.configure(f'{first}\nworkbench.address = "https://rad.example.org"\n[digest]\n{mail}')

    configure(mailbox.port)
    texts = [ADVICE, ADVICE, NO_ADVICE, CRITICAL, f"{CRITICAL} Discussed with Dr. Lee by phone at 10:30."]
    first = [*(report(n, text) for n, text in enumerate(texts)), report(5, ADVICE, "2026-05-01")]
    assert site.run(site.write("Zebulon.csv", first), "--date", "2026-07-01") == 0
    assert site.command("digest") == 0
    [mail] = mailbox.messages()
    assert counts(mail) == [(2, 2), (1, 1), (1, 1)]
    assert "https://rad.example.org/worklist" in mail.get_payload()

    configure(free_port())
    files = site.write("2.csv", [report(6, CRITICAL), report(7, ADVICE)]), site.write("Zebulon2.csv", [{"a": "b"}])
    assert site.run(*files, "--date", "2026-11-01") == 1
    state = status(site, capsys)
    assert {"digest_failed", "run_partial"} <= set(state["problems"])
    assert state["failed_checks"]
    assert "Zebulon" not in str(state)
    keys = (
        "select follow_up_key, report_key from follow_ups join reports using (report_key) where report_id = 'Zebulon7'"
    )
    decide(Home(site.home), *site.sql(keys)[0], "closed", "Done elsewhere", "Ada")

    configure(mailbox.port)
    monkeypatch.setattr(build_corpus, "execute", lambda run: 1 / 0)
    assert [site.run("--date", "2026-11-02") for _ in range(2)] == [1, 1]
    assert status(site, capsys)["problems"] == ["run_failed"]
    monkeypatch.undo()
    assert site.run("--date", "2026-11-02") == 0
    configure(mailbox.port, "a_slip = 1")
    assert site.run("--date", "2026-11-03") == 2
    assert status(site, capsys)["problems"] == ["bad_settings", "run_failed"]
    _, failed, mended, slipped = mailbox.messages()
    assert counts(failed) == [(1, 3), (0, 1), (1, 2)]
    assert counts(mended) == [(0, 3), (0, 1), (0, 2)]
    assert ["FAILED" in mail["Subject"] for mail in (failed, mended, slipped)] == [True, False, True]
    recorded = "".join(path.read_text() for path in site.home.glob("private/outputs/*"))
    assert "Zebulon" not in "".join(map(str, mailbox.messages()))
    assert not any(key in recorded for (key,) in site.sql("select report_key from reports"))


@pytest.fixture
def home(demo, tmp_path):
    return Home(shutil.copytree(demo.home, tmp_path / "home"))


class Recorder:
    def __init__(self, answer="250 OK", delay=0):
        self.answer, self.delay, self.messages, self.logins = answer, delay, [], []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such person"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(envelope.content)
        time.sleep(self.delay)
        return self.answer

    def log_in(self, server, session, envelope, mechanism, login):
        self.logins.append(login.password)
        return AuthResult(success=login.password == b"Zebulon", handled=False)


@contextmanager
def serving(recorder, **how):
    server = Controller(
        recorder, "127.0.0.1", free_port(), authenticator=recorder.log_in, server_hostname="test", **how
    )
    server.start()
    yield {"smtp_host": "127.0.0.1", "smtp_port": server.port, "sender": "r@example.org", "to": ["a@example.org"]}
    server.stop()


@pytest.mark.parametrize(
    ("offered", "name", "is_trusted", "password", "cause"),
    [
        ("tls_context", "127.0.0.1", True, "Zebulon", None),
        ("ssl_context", "127.0.0.1", True, "Zebulon", None),
        ("tls_context", "127.0.0.1", True, "Zebulon2", "refused the login"),
        ("tls_context", "127.0.0.1", False, "Zebulon", "certificate is not trusted"),
        ("tls_context", "other.example.org", True, "Zebulon", "for another name"),
        (None, "127.0.0.1", True, "Zebulon", "offers no STARTTLS"),
    ],
)
def test_a_password_goes_only_to_a_verified_server(home, monkeypatch, offered, name, is_trusted, password, cause):
    authority, context, recorder = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), Recorder()
    authority.issue_cert(name).configure_cert(context)
    authority.cert_pem.write_to_path(home.root / "ca.pem")
    monkeypatch.setenv("MAIL", password)
    keys = {"smtp_user": "r", "smtp_password_env": "MAIL", "smtp_ca_file": home.root / "ca.pem" if is_trusted else None}
    keys |= {"smtp_security": "tls"} if offered == "ssl_context" else {}
    with serving(recorder, auth_require_tls=False, **({offered: context} if offered else {})) as server:
        if cause:
            with pytest.raises(RadeventsError, match=cause) as error:
                send_digest(home, Digest(**server, **keys))
            assert "Zebulon" not in str(error.value)
        else:
            send_digest(home, Digest(**server, **keys))
    assert len(recorder.messages) == (cause is None)
    assert bool(recorder.logins) == (cause in (None, "refused the login"))


def test_a_retry_sends_again_after_a_refusal_and_never_after_silence(home):
    recorder = Recorder("451 Try later")
    with serving(recorder) as server:
        settings = Digest(**server, timeout_seconds=1)
        with pytest.raises(RadeventsError, match="SMTP code 451"):
            send_digest(home, settings)
        recorder.answer, recorder.delay = "250 OK", 1.5
        with pytest.raises(RadeventsError, match="timeout_seconds"):
            send_digest(home, settings)
        recorder.delay = 0
        assert send_digest(home, settings) is None
        assert len(recorder.messages) == 2
        message = send_digest(home, Digest(**server), again=True)
    assert message.new == message.open
    assert sum(message.new.values()) > 0


def test_one_wrong_address_is_named_and_the_others_digest_counts_as_sent(home):
    with serving(Recorder()) as server:
        with pytest.raises(RadeventsError, match="refused gone@"):
            send_digest(home, Digest(**server | {"to": ["a@example.org", "gone@example.org"]}))
        assert send_digest(home, Digest(**server)) is None
        for message in (draft_digest(home, Digest(**server)), send_digest(home, Digest(**server), again=True)):
            assert (message.new, message.since) == (message.open, None)
        assert sum(send_digest(home, Digest(**server), failed_day=date.today()).new.values()) == 0


class Chat(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        NOTIFIED.append(self.text)


CHAT = Chat("{{ digest.subject }}: {{ digest.new.overdue_steps }}")


def broken(context):
    raise ValueError("https://hooks.example.org/Zebulon")


def test_a_notifier_gets_the_digest(home):
    with pytest.raises(UsageError, match="cannot be imported"):
        send_digest(home, Digest(notifier="test_digest.missing"))
    message = send_digest(home, Digest(notifier="test_digest.CHAT"))
    assert [f"{message.subject}: {message.new['overdue_steps']}"] == NOTIFIED
    with pytest.raises(RadeventsError, match="the notifier failed") as error:
        send_digest(home, Digest(notifier="test_digest.broken"), again=True)
    assert "Zebulon" not in str(error.value)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "either smtp_host"),
        ('notifier = "a.b"\nto = ["a@example.org"]', "either smtp_host"),
        ('to = ["a@example.org, b@example.org"]', "each address by itself"),
        ('notifier = "a.b"\nsmtp_user = "r"\nsmtp_password_env = "P"\nsmtp_security = "none"', "only sent encrypted"),
    ],
)
def test_wrong_settings(tmp_path, keys, message):
    (tmp_path / "a.toml").write_text(f"[digest]\n{keys}")
    with pytest.raises(UsageError, match=message):
        read_settings(tmp_path / "a.toml")


def test_the_status_has_the_keys_that_the_manual_promises(demo, tmp_path, capsys):
    page = (Path(__file__).parent.parent / "docs" / "connections.md").read_text().partition("## Monitoring")[2]
    promised = {key for row in re.findall(r"^\| (`.*?) \|", page, re.M) for key in re.findall(r"`(\w+)`", row)}
    state = status(demo, capsys)
    assert set(state) == promised
    assert (state["is_healthy"], state["reports"]) == (True, demo.sql("select count(*) from reports")[0][0])
    assert all(f"`{key}`" in page for key in state["last_run"])
    empty = Site(tmp_path)
    empty.command("init")
    state = status(empty, capsys)
    assert (set(state), state["problems"]) == (promised, ["no_recent_run"])
