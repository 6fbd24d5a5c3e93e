"""Failed model downloads and damaged model files, against a model hub on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from cliptrace.core.errors import ModelUnavailableError
from cliptrace.core.pretrained import fetch_model_files

constants = pytest.importorskip("huggingface_hub.constants")

MODEL = "example/model"
FILES = {"config.json": b"{}", "onnx/weights.bin": bytes(range(256)) * 100}


class HubHandler(BaseHTTPRequestHandler):
    """Serves `FILES`. The server's `fault` applies to the download of the last one."""

    def do_HEAD(self):
        self.send_file(has_body=False)

    def do_GET(self):
        self.send_file(has_body=True)

    def send_file(self, has_body):
        name = self.path.removeprefix(f"/{MODEL}/resolve/main/")
        if name not in FILES:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()
            return
        content = FILES[name]
        fault = self.server.fault if has_body and name != "config.json" else None
        if fault == "disconnect":
            return
        self.send_response(503 if fault == "status" else 200)
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("Content-Length", str(len(content)))
        if fault == "encoding":
            self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        if has_body:
            self.wfile.write(content[:1000] if fault == "truncation" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.fault = None
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        # The environment may set timeouts above 2**31 ms, which overflow in the HTTP client.
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10)
        monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
        # The client waits a second before each retry.
        monkeypatch.setattr("huggingface_hub.file_download.time", SimpleNamespace(sleep=float))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("truncation", "RemoteProtocolError"),
        ("disconnect", "RemoteProtocolError"),
        ("encoding", "DecodingError"),
        ("status", "HTTP 503"),
    ],
)
def test_a_failed_download_is_model_unavailable_and_a_retry_succeeds(hub, fault, cause):
    hub.fault = fault
    with pytest.raises(ModelUnavailableError, match=f"Cannot download {MODEL} .*{cause}"):
        fetch_model_files(MODEL, list(FILES))
    hub.fault = None
    directory = fetch_model_files(MODEL, list(FILES))
    assert {name: (directory / name).read_bytes() for name in FILES} == FILES


@pytest.mark.parametrize("model", ["example/absent", "/no/such/directory"])
def test_the_error_for_an_unknown_model_names_it(hub, model):
    with pytest.raises(ModelUnavailableError, match=f"{model} is neither a directory nor"):
        fetch_model_files(model, list(FILES))


def test_a_truncated_word_model_is_model_unavailable(tmp_path):
    pytest.importorskip("onnxruntime")
    from cliptrace.concepts.lexicon import find_related_terms

    (tmp_path / "onnx").mkdir()
    (tmp_path / "onnx/model_quantized.onnx").write_bytes(b"\x08")
    (tmp_path / "tokenizer.json").write_text('{"version":')
    with pytest.raises(ModelUnavailableError, match="Cannot load"):
        find_related_terms(["boat"], str(tmp_path))


def test_a_truncated_speech_model_is_model_unavailable(collection, tmp_path):
    pytest.importorskip("faster_whisper")
    (tmp_path / "model.bin").write_bytes(b"\x06\x00")
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(ModelUnavailableError, match="Cannot load"):
        collection.words.transcribe(model=str(tmp_path))
