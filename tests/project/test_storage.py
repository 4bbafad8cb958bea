"""Writing to an object store, and secrets in URLs."""

import gzip
import json
import os
import threading
import traceback
from base64 import b64encode
from hashlib import md5
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pyarrow.fs
import pytest

from ensemble_pipeline import UserError, load
from ensemble_pipeline.catalog import tables
from ensemble_pipeline.errors import quote, redact
from ensemble_pipeline.execution import credentials, s3, storage
from ensemble_pipeline.reading.sources import find_source
from tests.reading.support import sheets_of
from tests.support import free_port, runs_in, train_for_real

SECRETS = [
    "hunt/er2", "12/hunter2", "hunt+er2=", "hunt?er2", "hunt#er2", "hunt@er2", "hunt@er2/er2",
    "/hunt:er2[", "hunt/@er2?a=1#",
]  # fmt: skip


class Store(BaseHTTPRequestHandler):
    """As much of S3 as it takes to write, find and read an object in the bucket `lake`."""

    protocol_version = "HTTP/1.1"

    def answer(self, status, body=b"", whole=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", f'"{md5(whole or body).hexdigest()}"')
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def body(self):
        if "Content-Length" in self.headers:
            return self.rfile.read(int(self.headers["Content-Length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return body

    def do_GET(self):
        self.server.asked.append(self.path)
        self.server.authorization = self.headers["Authorization"]
        address = urlsplit(self.path)
        if address.path.rstrip("/") == "/lake":
            self.answer(200, b"<ListBucketResult></ListBucketResult>")
        elif (found := self.server.objects.get(address.path.replace("%40", "@"))) is not None:
            first, last = map(
                int, self.headers.get("Range", f"bytes=0-{len(found)}")[6:].split("-")
            )
            self.server.fetched.append(len(found[first : last + 1]) * (self.command == "GET"))
            self.answer(200, found[first : last + 1], found)
        else:
            self.answer(404)

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.part = self.body()
        if not self.server.refusing and "uploadId" not in self.path:
            self.server.objects[self.path] = self.server.part
        self.answer(403 if self.server.refusing else 200)

    def do_POST(self):
        address = urlsplit(self.path)
        self.body()
        if "uploadId" in parse_qs(address.query):
            self.server.objects[address.path] = self.server.part
            self.answer(200, b"<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")
        else:
            self.answer(200, b"<Result><UploadId>1</UploadId></Result>")

    def do_DELETE(self):
        self.answer(204)

    def log_message(self, *_):
        pass


@pytest.fixture
def store(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.objects, server.asked, server.refusing = {"/lake/rows.csv": b"old"}, [], False
        server.fetched = []
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}", "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_EC2_METADATA_DISABLED": "true",
        }.items():  # fmt: skip
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def write_half(url, error):
    with storage.writing(url) as file:
        file.write(b"half")
        raise error


@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_write_to_s3_that_fails_midway_leaves_the_old_file(store, error):
    with pytest.raises(error):
        write_half("s3://lake/rows.csv", error)
    assert store.objects == {"/lake/rows.csv": b"old"}


def test_an_upload_replaces_the_old_file_only_if_the_store_takes_all_of_it(store):
    store.refusing = True
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        storage.write_bytes("s3://lake/rows.csv", b"new")
    assert store.objects == {"/lake/rows.csv": b"old"}
    store.refusing = False
    storage.write_bytes("s3://lake/rows.csv", b"new")
    assert b"new" in store.objects["/lake/rows.csv"]


def test_a_failed_write_to_any_other_store_leaves_the_old_file():
    storage.write_bytes("memory://lake/rows.csv", b"old")
    with pytest.raises(KeyboardInterrupt):
        write_half("memory://lake/rows.csv", KeyboardInterrupt)
    assert storage.read_bytes("memory://lake/rows.csv") == b"old"
    assert storage.locate("memory://lake")[0].find("/lake") == ["/lake/rows.csv"]
    storage.remove("memory://lake")


@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_in_an_s3_url_works_as_pasted(store, secret):
    url = f"s3://lakeuser:{secret}@lake/rows.csv"
    (file,) = find_source([url], "downloads").files
    assert (file.name, storage.read_bytes(file.url)) == ("s3://lake/rows.csv", b"old")
    assert storage.locate(url)[0].fs.__reduce__()[1][0]["secret_key"] == secret
    assert "er2" not in str(store.asked)


@pytest.mark.parametrize("secret", ["hunt/er2", "hunt?er2", "hunt#er2", "hunt+er2["])
def test_a_secret_in_a_web_address_works_as_pasted(store, tmp_path, secret):
    url = f"http://me:{secret}@127.0.0.1:{store.server_port}/lake/rows.csv"
    (file,) = find_source([url], str(tmp_path)).files
    assert storage.read_bytes(file.url) == b"old"
    assert store.authorization == "Basic " + b64encode(f"me:{secret}".encode()).decode()
    assert "er2" not in repr(file)


def test_a_token_after_an_at_sign_in_a_query_is_not_shown():
    for start in ("https://host", "https://host:8443", "https://me:hunter2@host"):
        assert "hunter2" not in redact(f"{start}/rows.csv?user=me@home&token=hunter2")


def test_a_path_may_hold_an_at_sign_too(store):
    store.objects["/lake/me@home/rows.csv"] = b"mine"
    for user_info in ("", "key:secret@", "key:sec/ret@"):
        assert storage.read_bytes(f"s3://{user_info}lake/me@home/rows.csv") == b"mine"


def shown_by(action, *arguments, **options):
    with pytest.raises(UserError) as refusal:
        action(*arguments, **options)
    return "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize("secret", SECRETS)
def test_no_message_or_traceback_shows_a_secret(store, workplace, monkeypatch, secret):
    url, closed = f"s3://key:{secret}@gone/rows.csv", f"127.0.0.1:{free_port()}"
    shown = [redact(f"see {url}."), quote(f"s3://key:{secret * 12}@lake")]
    shown.append(shown_by(find_source, [url], "downloads"))
    shown.append(shown_by(find_source, [f"unheard-of://me:{secret}@{closed}/a.csv"], "downloads"))
    shown.append(shown_by(load, url))
    shown.append(shown_by(train_for_real, "table.csv", url))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:{secret}@{closed}")
    shown.append(shown_by(train_for_real, "table.csv", "out"))
    assert f"http://{closed} does not answer" in shown[-1]
    assert [text for text in shown if "hunt" in text or "er2" in text] == []


def test_an_unforeseen_error_shows_and_logs_no_secret(workplace, monkeypatch):
    def fail(paths, _):
        raise LookupError("no luck") from ValueError(paths[0])

    monkeypatch.setattr(tables, "find_source", fail)
    with pytest.raises(Exception, match="no luck") as failure:
        train_for_real(f"s3://key:{SECRETS[0]}@lake/rows.csv", "out")
    logged = runs_in(workplace.folder)[1]
    assert "hunt" not in "".join(traceback.format_exception(failure.value)) + str(logged)


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz", "rows.jsonl"])
def test_a_file_is_fetched_once_and_in_few_requests(store, name):
    rows = [{"x": os.urandom(300).hex(), "y": n % 2} for n in range(10_000)]
    lines = ["x,y", *("{x},{y}".format(**row) for row in rows)]
    data = "\n".join(map(json.dumps, rows) if name.endswith("jsonl") else lines).encode()
    data = store.objects[f"/lake/{name}"] = gzip.compress(data, 1) if "gz" in name else data
    assert sum(map(len, sheets_of(f"s3://lake/{name}"))) == len(rows)
    assert len(store.asked) < 20
    assert len(data) <= sum(store.fetched) < len(data) + 2**21  # The head is looked at first.


def test_a_fingerprint_comes_from_the_stores_tag_without_a_download(store):
    prints = []
    for content in (b"x,y\n1,0\n", b"x,y\n1,1\n", b"x,y\n1,0\n"):
        store.objects["/lake/rows.csv"] = content
        prints.append(find_source(["s3://lake/rows.csv"], "").fingerprint)
    assert prints[0] == prints[2] != prints[1]
    assert not any(store.fetched)


def test_an_object_that_was_replaced_is_not_read_from_memory(store):
    for label in "01":
        store.objects["/lake/rows.csv"] = f"x,y\n1,{label}\n".encode()
        assert sheets_of("s3://lake/rows.csv")[0].cells("y").to_pylist() == [label]


def test_each_bucket_is_reached_in_its_own_region(store, monkeypatch):
    def resolve(bucket):
        if bucket == "absent":
            raise OSError("no such bucket")
        return f"eu-{bucket}-1"

    monkeypatch.setattr(pyarrow.fs, "resolve_s3_region", resolve)
    assert s3.store_of("north", "").fs.region == "us-east-1"  # Another store is not Amazon's.
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    regions = [s3.store_of(bucket, "").fs.region for bucket in ("north", "west", "absent")]
    assert regions == ["eu-north-1", "eu-west-1", "us-east-1"]


DRIVERS = {
    "AWS_ACCESS_KEY_ID": "driver", "AWS_SECRET_ACCESS_KEY": "s", "AWS_SESSION_TOKEN": "t",
    "AWS_PROFILE": "laptop", "AWS_ENDPOINT_URL": "http://store",
}  # fmt: skip


@pytest.mark.parametrize(
    "own",
    [
        {"AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "o"},
        {"AWS_WEB_IDENTITY_TOKEN_FILE": "/token", "AWS_ROLE_ARN": "role"},
        {"AWS_SHARED_CREDENTIALS_FILE": __file__},
    ],
    ids=["keys", "role", "file"],
)
def test_an_executor_keeps_its_own_credentials_whole(own):
    assert credentials.for_executor(own, DRIVERS) == own | {"AWS_ENDPOINT_URL": "http://store"}


def test_an_executor_without_credentials_gets_the_drivers_keys(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert credentials.for_executor({}, DRIVERS) | {"AWS_PROFILE": "laptop"} == DRIVERS
    assert "AWS_PROFILE" not in credentials.for_executor({}, DRIVERS)
