"""Sources that are folders, on an S3-compatible server and an SFTP server. All credentials are dummies."""

import gzip
import json
import os
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radevents.errors import UnreadableFile
from radevents.ingest.remote import Position, folders, stores
from radevents.ingest.remote.folders import fetch_new, local_names
from radevents.settings import Source
from servers import free_port, s3_server, sftp_server
from structured_reports import image, report, saved

slow = pytest.mark.slow


def table(report_id, text="No acute disease."):
    return f"report_id,patient_id,text\n{report_id},P{report_id},{text}\n".encode()


class Folder:
    """A remote folder, and pulls from it that follow one another."""

    def __init__(self, keys, put, scratch):
        self.keys, self.put, self.scratch, self.position = keys, put, scratch, Position()

    def fetch(self, **keys):
        target = self.scratch / uuid.uuid4().hex
        self.last = fetch_new(Source(**self.keys | keys), self.position, target, "east")
        self.position = Position(seen=np.sort(np.array([*self.last.seen, *self.last.copies.values()], np.uint64)))
        assert {path for path in target.rglob("*") if path.is_file()} == set(self.last.copies)
        return {str(path.relative_to(target / "east")): path.read_bytes() for path in self.last.copies}

    @property
    def settings(self):
        pairs = [(key, value) for key, value in self.keys.items() if isinstance(value, str)]
        pairs += [
            (f"{key}.{name}", self.keys[key][name]) for key in ("options", "options_env") for name in self.keys[key]
        ]
        return "[sources.east]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in pairs)


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    from s3fs import S3FileSystem

    with s3_server(tmp_path_factory.mktemp("s3")) as options:
        files = S3FileSystem(**options, skip_instance_cache=True)
        files.makedirs("exports", exist_ok=True)
        yield files, options


@pytest.fixture(scope="module")
def sftp(tmp_path_factory):
    with sftp_server(tmp_path_factory.mktemp("sftp")) as login:
        yield login


@pytest.fixture
def bucket(s3, tmp_path, monkeypatch):
    (files, options), root = s3, f"exports/{uuid.uuid4().hex}"
    monkeypatch.setenv("EAST_KEY", options["key"])
    monkeypatch.setenv("EAST_SECRET", options["secret"])
    files.pipe(f"{root}-next-door/a.csv", table("not ours"))
    keys = {
        "folder": f"s3://{root}",
        "options": {"endpoint_url": options["endpoint_url"]},
        "options_env": {"key": "EAST_KEY", "secret": "EAST_SECRET"},
    }
    return Folder(
        keys, lambda objects: files.pipe({f"{root}/{name}": data for name, data in objects.items()}), tmp_path
    )


@pytest.fixture
def server(sftp, tmp_path):
    (address, options), root, times = sftp, tmp_path / "out", iter(range(int(time.time()) - 1000, 2**40))
    root.mkdir()

    def put(objects):
        for name, data in objects.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
            os.utime(root / name, (next(times),) * 2)

    return Folder({"folder": f"{address}{root}", "options": options, "options_env": {}}, put, tmp_path)


@pytest.fixture(params=["bucket", "server"])
def folder(request):
    return request.getfixturevalue(request.param)


@slow
def test_each_object_is_fetched_once_until_it_changes(folder, monkeypatch):
    monkeypatch.setattr(folders, "BLOCK_BYTES", 50_000)
    assert folder.fetch() == {}
    wanted = {"a.csv": table(1), "2026/jan [1]/b *#?%41é.csv": table(2), "large.csv": os.urandom(170_000)}
    folder.put({**wanted, "c.csv.part": b"half", ".hidden/d.csv": table(4), "2026/_SUCCESS": b""})
    assert folder.fetch() == wanted
    assert folder.fetch() == folder.fetch() == {}
    folder.put({"a.csv": table(7), "IM1": image()})
    fetched = folder.fetch()
    assert (fetched.pop("a.csv"), len(fetched.pop("IM1")), fetched) == (table(7), 1_024, {})


@slow
def test_an_object_that_changes_or_fails_meanwhile_is_left_for_the_next_pull(folder, monkeypatch):
    folder.put({"growing.csv": table(1), "locked.csv": table(2), "whole.csv": table(3)})
    copy = folders._copy

    def copy_with_trouble(store, stored, path, seconds):
        copy(store, stored, path, seconds)
        if path.name == "growing.csv":
            folder.put({"growing.csv": table(1, "No acute disease. Recommend CT.")})
        if path.name == "locked.csv":
            raise folders.SourceFailed("the account may not read it")

    with monkeypatch.context() as patch:
        patch.setattr(folders, "_copy", copy_with_trouble)
        assert list(folder.fetch()) == ["whole.csv"]
    assert (folder.last.waiting, folder.last.problem[:14]) == (1, "1 of its files")
    assert sorted(folder.fetch()) == ["growing.csv", "locked.csv"]


@slow
def test_a_listing_of_more_than_one_page(bucket):
    bucket.put({f"{number:04}.csv": b"" for number in range(1_010)})
    pages = list(stores.Store(Source(**bucket.keys)).pages())
    assert ([len(page) for page in pages], len({one.path for page in pages for one in page})) == ([1_000, 10], 1_010)


@given(st.lists(st.lists(st.sampled_from(["..", ".", "", "a", "a.csv", "\0", "é" * 150 + ".csv"]), min_size=1)))
def test_no_name_leads_out_of_the_folder_or_onto_another(names):
    names = list(dict.fromkeys(map("/".join, names)))
    paths = [Path("/spool", name) for name in local_names(names)]
    assert all(path.resolve().is_relative_to("/spool") and len(os.fsencode(path.name)) < 255 for path in paths)
    assert len(set(paths)) == len(names) and set(paths).isdisjoint(above for path in paths for above in path.parents)
    assert all(path.suffix == ".csv" for name, path in zip(names, paths, strict=True) if name.endswith(".csv"))


@slow
def test_an_sftp_server_must_have_its_known_key(server, tmp_path, monkeypatch):
    options = server.keys["options"]
    known = Path(options["known_hosts"]).read_text()
    (tmp_path / "other").write_text(f"{known.split()[0]} {Path(options['key_filename'] + '.pub').read_text()}")
    with pytest.raises(UnreadableFile, match="host key differs"):
        server.fetch(options=options | {"known_hosts": str(tmp_path / "other")})
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(UnreadableFile, match="host key is not in known_hosts"):
        server.fetch(options={"key_filename": options["key_filename"]})
    (tmp_path / ".ssh").mkdir()
    (tmp_path / ".ssh" / "known_hosts").write_text(known)
    assert server.fetch(options={"key_filename": options["key_filename"]}) == {}
    with pytest.raises(UnreadableFile, match="no such bucket, folder"):
        server.fetch(folder=server.keys["folder"] + "/nowhere")


@slow
def test_a_bucket_that_fails(bucket, monkeypatch, capfd, caplog):
    with pytest.raises(UnreadableFile, match="no such bucket"):
        bucket.fetch(folder="s3://nowhere/at-all")
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreadableFile, match="no answer within"):
        bucket.fetch(options={"endpoint_url": f"http://127.0.0.1:{silent.getsockname()[1]}"}, timeout_seconds=1)
    monkeypatch.setenv("EAST_SECRET", "Zebulon's")
    with pytest.raises(UnreadableFile, match="refused the login") as refusal:
        bucket.fetch()
    assert "Zebulon" not in f"{refusal.value} {capfd.readouterr()} {caplog.text}"
    monkeypatch.delenv("EAST_SECRET")
    with pytest.raises(UnreadableFile, match="EAST_SECRET, which options_env names, is not set"):
        bucket.fetch()


def test_no_driver_is_left_to_ask_the_machine_for_credentials(monkeypatch):
    """Nothing here connects."""
    options = {"endpoint_url": f"http://127.0.0.1:{free_port()}", "key": "dummy", "secret": "dummy"}
    for machine_identity in (False, True):
        resolver = stores._s3(dict(options), machine_identity).session.get_component("credential_provider")
        assert bool({"iam-role", "container-role"} & {one.METHOD for one in resolver.providers}) == machine_identity
    for name in [name for name in os.environ if name.startswith(("AZURE_", "GOOGLE_"))]:
        monkeypatch.delenv(name)
    for module in ("adlfs", "gcsfs.core"):  # the refusal comes before a driver is loaded
        monkeypatch.setitem(sys.modules, module, None)
    for driver in (stores._azure, stores._gcs):
        with pytest.raises(UnreadableFile, match="no credentials"):
            driver({}, machine_identity=False)


KILLED_AT_THE_SECOND_FILE = """
import os, signal, sys
from radevents.cli import main
from radevents.pipeline import pulls
store = pulls.store_arrivals
pulls.store_arrivals = lambda one, *rest: os.kill(os.getpid(), signal.SIGKILL) if one.number > 1 else store(one, *rest)
main(sys.argv[1:])
"""


@slow
def test_nights(site, bucket, monkeypatch):
    def night(*arguments):
        code = site.run(*arguments)
        return code, *site.sql("select files, rows_loaded from runs order by started_at")[-1]

    site.configure(bucket.settings)
    documents = {"notes/N1.txt": b"No fracture.", "study/SR1": saved(report()), "study/IM1": image()}
    bucket.put({"a.csv.gz": gzip.compress(table(1)), "b.csv": table(2), "broken.csv": b"Zebulon", **documents})
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_SECOND_FILE, "run", "--home", site.home])
    assert (killed.returncode, len(list(site.home.rglob("*.csv")))) == (-9, 2)
    assert night() == (1, 5, 4)
    assert not list(site.home.rglob("*.csv"))
    assert site.sql("select report_id, source_file from report_versions order by 1") == [
        *(("1", "east/a.csv.gz"), ("2", "east/b.csv"), ("A1", "east/study/*"), ("N1", "east/notes/*"))
    ]
    with monkeypatch.context() as patch:
        patch.setenv("EAST_SECRET", "wrong")
        assert night() == (1, 1, 0)
    assert site.sql("select source_file from rejects order by 1") == [("east (folder)",), ("east/broken.csv",)]
    assert site.command("forget", "--institution", "east", "--patient", "P2") == 0
    bucket.put({"b.csv": table(2, "Zebulon has a nodule.") + table(3).partition(b"\n")[2]})
    assert night() == (0, 2, 1)
    assert site.sql("select source_file from rejects order by 1") == [("east/b.csv",), ("east/broken.csv",)]
    assert not [path for path in site.home.rglob("*") if path.is_file() and b"Zebulon" in path.read_bytes()]
    assert night("--replay") == (1, 1, 0)
    assert night() == (0, 0, 0)


@slow
@pytest.mark.parametrize("place", ["bucket", "inbox"])
def test_a_file_that_changes_back_takes_back_only_what_it_said_itself(site, request, place):
    def night(files):
        if place == "bucket":
            bucket.put(files)
        else:
            for name, content in files.items():
                (path := site.home / "inbox" / "east" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        assert site.run() == 0
        return [text for (text,) in site.sql("select text from reports order by report_id")]

    if place == "bucket":
        site.configure((bucket := request.getfixturevalue("bucket")).settings)
    left, right = (
        {"a.csv": table(1, side), "b.csv": table(2, side), "notes/3.txt": side.encode()} for side in ("Left.", "Right.")
    )
    assert night(left) == ["Left."] * 3
    assert night(right | {"c.csv": table(2, "Both.")}) == ["Right.", "Both.", "Right."]
    assert night(left) == ["Left.", "Both.", "Left."]
    assert night({"copy of a.csv": right["a.csv"], "d.csv": table(4, "New.")}) == ["Left.", "Both.", "Left.", "New."]
