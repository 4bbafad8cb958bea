"""Writing to an object store, and secrets in URLs."""

import threading
import traceback
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from ensemble_pipeline import UserError, load
from ensemble_pipeline.catalog import tables
from ensemble_pipeline.errors import quote, redact
from ensemble_pipeline.execution import storage
from ensemble_pipeline.reading.sources import find_source
from tests.support import free_port, runs_in, train_for_real

SECRETS = [
    "hunt/er2", "12/hunter2", "hunt+er2=", "hunt?er2", "hunt#er2", "hunt@er2", "hunt@er2/er2",
    "/hunt:er2[", "hunt/@er2?a=1#",
]  # fmt: skip


class Store(BaseHTTPRequestHandler):
    """As much of S3 as it takes to write, find and read a small object in the bucket `lake`."""

    protocol_version = "HTTP/1.1"

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"1"')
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
            self.answer(200, found)
        else:
            self.answer(404)

    do_HEAD = do_GET

    def do_PUT(self):
        self.server.part = self.body()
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
