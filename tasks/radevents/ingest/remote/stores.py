"""Open and list a folder in S3, Azure, GCS or SFTP, through fsspec.

Left to themselves, the cloud drivers ask the machine's metadata service for credentials, and the SFTP driver trusts any
host key. Here a driver reaches only the store that the settings name, unless the source sets `machine_identity`.
"""

import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from radevents.ingest.remote.waiting import SourceFailed
from radevents.settings import FOLDER_KINDS, Source

MODULES = {"s3": "s3fs", "azure": "adlfs", "gcs": "gcsfs", "sftp": "paramiko"}
AZURE_CREDENTIALS = ("account_key", "sas_token", "connection_string", "client_id")
NO_CREDENTIALS = "there are no credentials: name their variables under options_env, or set machine_identity = true"


@dataclass(frozen=True)
class StoredObject:
    """One file in a store."""

    path: str  # as the driver knows it
    size: int
    modified: float  # in seconds since 1970, by the store's clock
    version: str  # what changes when its content does


class Store:
    """One source's folder, with its driver."""

    def __init__(self, source: Source) -> None:
        scheme, _, place = (source.folder or "").partition("://")
        self.kind, self.root = FOLDER_KINDS[scheme], place.rstrip("/")
        if not find_spec(MODULES[self.kind]):
            raise SourceFailed(f"its driver is not installed: install radevents with the extra [{self.kind}]")
        options: dict[str, Any] = {**source.options, "skip_instance_cache": True, "use_listings_cache": False}
        for option, variable in source.options_env.items():
            if not os.environ.get(variable):
                raise SourceFailed(f"the environment variable {variable}, which options_env names, is not set")
            options[option] = os.environ[variable]
        if self.kind == "sftp":
            host, _, path = place.partition("/")
            self.root, self.files = f"/{path}".rstrip("/"), _sftp(host, options, source.timeout_seconds)
        else:
            self.files = {"s3": _s3, "azure": _azure, "gcs": _gcs}[self.kind](options, source.machine_identity)

    def pages(self) -> Generator[list[StoredObject], None, None]:
        """Every object under the folder, a page at a time."""
        if self.kind == "s3":
            yield from self._s3_pages()
        elif self.kind == "sftp":
            yield from self._sftp_folders()
        else:  # the driver asks for page after page
            listed = self.files.find(self.root, detail=True)
            if not listed:  # which is also its answer for a bucket that is not there
                self.files.ls(self.root.partition("/")[0])
            yield [_stored(path, about) for path, about in listed.items() if about["type"] == "file"]

    def close(self) -> None:
        """Log out of an SFTP server. The other drivers keep no session."""
        if self.kind == "sftp":
            self.files.client.close()

    def _s3_pages(self) -> Iterator[list[StoredObject]]:
        bucket, _, prefix = f"{self.root}/".partition("/")
        after: dict[str, str] = {}
        while True:
            page = self.files.call_s3("list_objects_v2", Bucket=bucket, Prefix=prefix, **after, **self.files.req_kw)
            yield [_stored(f"{bucket}/{one['Key']}", {**one, "size": one["Size"]}) for one in page.get("Contents", [])]
            if not page.get("IsTruncated"):
                return
            after = {"ContinuationToken": page["NextContinuationToken"]}

    def _sftp_folders(self) -> Iterator[list[StoredObject]]:
        """fsspec's own walk would take a folder that it may not read for an empty one."""
        folders = [self.root or "/"]
        while folders:
            listed = self.files.ls(folders.pop(), detail=True)
            folders += [one["name"] for one in listed if one["type"] == "directory" and "/." not in self._within(one)]
            links = [one["name"] for one in listed if one["type"] == "link"]
            listed += [self.files.info(link) for link in links if self.files.isfile(link)]
            yield [_stored(one["name"], one) for one in listed if one["type"] == "file"]

    def _within(self, listed: dict[str, Any]) -> str:
        return listed["name"].removeprefix(self.root)


def _stored(path: str, about: dict[str, Any]) -> StoredObject:
    times = (about.get(name) for name in ("LastModified", "last_modified", "mtime"))
    modified = next((time.timestamp() for time in times if isinstance(time, datetime)), 0.0)
    version = about.get("ETag") or about.get("generation") or about.get("etag") or modified
    return StoredObject(path, about["size"], modified, str(version))


def _s3(options: dict[str, Any], machine_identity: bool) -> Any:
    from aiobotocore.session import AioSession
    from s3fs import S3FileSystem

    session = AioSession(profile=options.pop("profile", None))
    if not machine_identity:
        for provider in ("iam-role", "container-role"):
            session.get_component("credential_provider").remove(provider)
    return S3FileSystem(session=session, **options)


def _azure(options: dict[str, Any], machine_identity: bool) -> Any:
    given = (options.get(name) or os.environ.get(f"AZURE_STORAGE_{name.upper()}") for name in AZURE_CREDENTIALS)
    if not (any(given) or options.get("anon") or machine_identity):
        raise SourceFailed(NO_CREDENTIALS)
    from adlfs import AzureBlobFileSystem

    return AzureBlobFileSystem(**options)


def _gcs(options: dict[str, Any], machine_identity: bool) -> Any:
    token = options.pop("token", None) or os.environ.get("GOOGLE_APPLICATION_CREDENTIALS")
    if token and token != "anon" and not os.path.isfile(token):  # noqa: PTH113
        # The driver would take it for a token, and send it to Google.
        raise SourceFailed("the token for GCS must be the path of a key file, and there is no such file")
    if not (token or machine_identity):
        raise SourceFailed(NO_CREDENTIALS)
    os.environ["GCSFS_NO_TELEMETRY"] = "true"  # its telemetry asks the metadata service where it runs
    from gcsfs.core import GCSFileSystem  # the package's default class also calls a second service

    return GCSFileSystem(token=token or "google_default", **{"access": "read_only", **options})


def _sftp(host: str, options: dict[str, Any], seconds: int) -> Any:
    import paramiko
    from fsspec.implementations.sftp import SFTPFileSystem

    known_hosts = Path(options.pop("known_hosts", "~/.ssh/known_hosts")).expanduser()
    address, has_credential = urlsplit(f"//{host}"), "password" in options or "key_filename" in options
    if "key_filename" in options:
        options["key_filename"] = str(Path(options["key_filename"]).expanduser())

    class WithKnownHosts(SFTPFileSystem):
        """fsspec's own class loads no known hosts."""

        def _connect(self) -> None:
            self.client = paramiko.SSHClient()  # which refuses a host that it does not know
            if known_hosts.exists():
                self.client.load_system_host_keys(str(known_hosts))
            try:
                self.client.connect(self.host, **self.ssh_kwargs)
                self.ftp = self.client.open_sftp()
            except Exception:
                self.client.close()
                raise

    del options["use_listings_cache"]
    login = {"username": address.username, "allow_agent": not has_credential, "look_for_keys": not has_credential}
    return WithKnownHosts(address.hostname, **{"port": address.port or 22, "timeout": seconds, **login, **options})
