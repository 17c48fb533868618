"""Real servers on loopback for the tests of sources: MariaDB, and OpenSSH for SFTP."""

import getpass
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest


def program(name, package):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or pytest.skip(f"this test needs {name}, for example from `apt-get install {package}`")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, port):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            assert server.poll() is None, f"{command[0]} did not start"
            yield
        finally:
            server.kill()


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
