"""Real servers on loopback, for the tests of connections.

    uv run python tests/servers.py pytest -m slow

starts Postgres, an S3 server and an SMTP server, runs the command with them, and stops them. A test that is run without
this starts the server that it needs, or is skipped if that is not installed. `.ci/install_servers` installs them all.
"""

import getpass
import json
import mailbox
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

STARTED = "RADEVENTS_TEST_SERVERS"  # the variable in which this script tells the tests where its servers are
FURTHER_PROGRAMS = ("/usr/sbin", str(Path(__file__).parent.parent / ".tools" / "seaweedfs" / "bin"))


def program(name, package):
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *FURTHER_PROGRAMS]))
    return path or pytest.skip(f"this test needs {name}, of the package {package}: .ci/install_servers installs it")


def started(kind):
    return json.loads(os.environ.get(STARTED, "{}")).get(kind)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port, stop=signal.SIGKILL, **how):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.send_signal(stop)


@contextmanager
def mariadb_server(folder):
    """Gives the URL of an empty database."""
    server, port = program("mariadbd", "mariadb-server-core"), free_port()
    (folder / "data" / "ris").mkdir(parents=True)
    options = [f"--datadir={folder / 'data'}", f"--socket={folder / 'socket'}", f"--user={getpass.getuser()}"]
    options += ["--skip-grant-tables", "--bind-address=127.0.0.1", f"--port={port}", "--character-set-server=utf8mb4"]
    with serving([server, "--no-defaults", *options], port):
        yield f"mysql+pymysql://reader@127.0.0.1:{port}/ris"


@contextmanager
def sftp_server(folder):
    """Gives its address, and the options with which to log in."""
    server, port = program("sshd", "openssh-server"), free_port()
    for name in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name], check=True)
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder / 'host'}\nAuthorizedKeysFile {folder / 'user.pub'}\n"
        "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nUsePAM yes\n"
        "Subsystem sftp internal-sftp\nForceCommand internal-sftp -R\nDisableForwarding yes\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # which sshd needs when root starts it
    with serving([server, "-D", "-e", "-f", folder / "config"], port):
        options = {"key_filename": str(folder / "user"), "known_hosts": str(folder / "known_hosts")}
        yield f"sftp://{getpass.getuser()}@127.0.0.1:{port}", options


@contextmanager
def postgres_server():
    """Gives the URL of a database, from which others can be made."""
    if url := started("postgres"):
        with postgres_database(url) as database:
            yield database
        return
    programs = Path(
        max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default="") or program("initdb", "postgresql")
    )
    port, account = free_port(), {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if account:
            shutil.chown(folder, **account)
        initdb = [programs, "-NA", "trust", "-U", "reader", "-E", "UTF8", folder]
        subprocess.run(initdb, check=True, capture_output=True, cwd="/", **account)
        server = [programs.with_name("postgres"), "-FD", folder, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
        with serving(server, port, stop=signal.SIGQUIT, cwd="/", **account):
            while subprocess.run([programs.with_name("pg_isready"), "-qh", "127.0.0.1", "-p", str(port)]).returncode:
                time.sleep(0.1)
            yield f"postgresql://reader@127.0.0.1:{port}/postgres"


@contextmanager
def postgres_database(url):
    """Gives the URL of a new, empty database on that server."""
    import psycopg

    name = f"test_{os.urandom(6).hex()}"
    with psycopg.connect(url, autocommit=True) as server:
        server.execute(f"create database {name}")
        try:
            yield f"{url.rpartition('/')[0]}/{name}"
        finally:
            server.execute(f"drop database {name} with (force)")


@contextmanager
def s3_server(folder):
    """Gives the options with which to reach it."""
    if options := started("s3"):
        yield options
        return
    weed = program("weed", "seaweedfs")
    credentials = [{"accessKey": "dummy", "secretKey": "Zebulon"}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    command = [weed, "server", "-ip=127.0.0.1", f"-dir={folder}", "-s3", f"-s3.config={folder / 's3.json'}"]
    command += ["-master.telemetry=false", "-master.peers=none", "-s3.port.iceberg=0", "-volume.max=100"]
    with serving([*command, *(f"-{name}={port}" for name, port in ports.items())], ports["s3.port"], cwd=folder):
        yield {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}", "key": "dummy", "secret": "Zebulon"}


@contextmanager
def smtp_server(folder):
    """Gives its port, and the Maildir into which it puts what it is sent."""
    if server := started("smtp"):
        yield server
        return
    port, maildir = free_port(), str(folder / "maildir")
    command = [sys.executable, "-m", "aiosmtpd", "-nl", f"127.0.0.1:{port}", "-c", "aiosmtpd.handlers.Mailbox", maildir]
    with serving(command, port):
        yield port, maildir


class Mailbox:
    """An address of a test's own."""

    def __init__(self, port, maildir):
        self.port, self.maildir, self.address = port, maildir, f"{os.urandom(6).hex()}@example.org"

    def messages(self):
        """Oldest first."""
        received = [message for message in mailbox.Maildir(self.maildir) if self.address in message["X-RcptTo"]]
        return sorted(received, key=lambda message: message.get_date())


def run_with_servers(command):
    """Here a missing program is an error, so that CI cannot pass by skipping."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        program("mariadbd", "mariadb-server-core"), program("sshd", "openssh-server")
        with (
            tempfile.TemporaryDirectory() as folder,
            postgres_server() as postgres,
            s3_server(Path(folder)) as s3,
            smtp_server(Path(folder)) as smtp,
        ):
            addresses = json.dumps({"postgres": postgres, "s3": s3, "smtp": smtp})
            return subprocess.call(command, env={**os.environ, STARTED: addresses})
    except pytest.skip.Exception as missing:
        return str(missing)


if __name__ == "__main__":
    sys.exit(run_with_servers(sys.argv[1:]) if sys.argv[1:] else __doc__)
