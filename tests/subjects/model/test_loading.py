"""What is refused before any environment is built, and what is fetched from a hub."""

import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from matrix.errors import InputError
from matrix.subjects.model.entries import entry_for_source, read_model_list
from matrix.subjects.model.files import read_model
from tests.support.project import ROOT, refusal


def field(number, content):
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def onnx(location=None):
    """A model's outline, in protobuf's wire format."""
    entry = field(13, field(1, b"location") + field(2, location)) if location else b""
    return b"\x08\x08" + field(7, field(5, entry + b"\x10\x01")) + field(8, b"\x10\x11")


def zipped(name, text):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, text)
    return data.getvalue()


PT2 = zipped("m/models/model.json", json.dumps({"torch_version": "2.9.1+cu128"}))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("m.onnx", onnx()[:-7], "is truncated"),
        ("m.onnx", onnx()[:-4], "is truncated"),
        ("m.onnx", b"", "is empty"),
        ("m.onnx", b"<!doctype html>", "is no ONNX model"),
        ("m.onnx", PT2, "is no ONNX model"),
        ("m.onnx", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("m.onnx", onnx(b"weights.bin"), "external data in weights.bin, which is missing"),
        ("m.onnx", onnx(b"../secret"), "which is not beside it"),
        ("m.pt2", PT2[:-9], "is truncated"),
        ("m.pt2", onnx(), "is no torch.export file"),
        ("m.pt2", zipped("m/data.pkl", ""), "holds no exported program"),
        ("m.safetensors", b"x", "is no .onnx or .pt2 file"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(project, name, content, said):
    project.write(name, content)
    assert said in refusal(project.bisect("--repro", name, "--package=apache-tvm", code=2))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ([], "needs a back end"),
        (["--package=numpy"], "runs no model"),
        (["--package=onnxruntime", "--shape=x=1by2"], "is no shape"),
        (["--package=onnxruntime", "--inputs=gone.npz"], "no such file"),
        (["--package=onnxruntime", "--tolerance=-1"], "--tolerance"),
    ],
)
def test_bad_flags_for_a_model(project, flags, said):
    project.write("m.onnx", onnx())
    assert said in refusal(project.bisect("--repro=m.onnx", *flags, code=2))


def test_a_script_is_not_explained(demo):
    done = demo("import demo").matrix("explain", "--repro=bug", "--pin=demo==3.0", code=2)
    assert "is no model" in refusal(done)


def test_external_data_and_the_torch_that_saved_it_are_found(project):
    data = project.write("deep/weights.bin", b"1")
    model = read_model(project.write("m.onnx", onnx(b"deep/weights.bin")), "m.onnx")
    assert model.files["deep/weights.bin"] == data
    assert read_model(project.write("m.pt2", PT2), "m.pt2").torch == "2.9.1"


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("hf://owner/Encoder/onnx/model.onnx", "Encoder"),
        ("hf://owner/Encoder@v2/model_quantized.onnx", "Encoder_quantized"),
        ("hf://owner/voices/en/amy.onnx", "amy"),
        ('some/where/my "net".onnx', "my_net_"),
    ],
)
def test_names(source, name):
    assert entry_for_source(source).name == name


def test_the_shipped_list_has_a_dozen_models_and_each_can_be_named_alone():
    entries = read_model_list("models.toml", ROOT / "repros")
    assert len(entries) >= 12
    assert [read_model_list(each.origin, ROOT / "repros") for each in entries] == [
        [e] for e in entries
    ]
    with pytest.raises(InputError, match="did you mean piper"):
        read_model_list("models.toml::pipr", ROOT / "repros")


def test_the_schedule_gives_each_model_a_job(one_release):
    one_release.repro()
    one_release.grid('[tool.stackmatrix.schedule]\nmodels = ["mine.toml"]', lib=["1.0"])
    one_release.write(
        "repros/mine.toml", '[models.a]\nsource = "a.onnx"\n[models.b]\nsource = "b.onnx"'
    )
    jobs = {job["name"]: job["repros"] for job in json.loads(one_release.matrix("plan").stdout)}
    assert (jobs["model-a"], jobs["model-b"]) == (["repros/mine.toml::a"], ["repros/mine.toml::b"])


@pytest.fixture
def hub(project, tmp_path):
    """Holds one file, which is no model: the command ends once it has been fetched."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append((self.command, self.path))
            self.send_response(200 if self.path.endswith("/there.onnx") else 404)
            for header in [("X-Repo-Commit", "a" * 40), ("ETag", '"1"'), ("Content-Length", "4")]:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(b"text" if self.command == "GET" else b"")

        do_GET = do_HEAD

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        project.env |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}"}
        project.env |= {"HF_HOME": str(tmp_path / "hub")}
        yield asked
        server.shutdown()


def test_a_file_on_the_hub_is_fetched_once(project, hub):
    def refused(name, *more, code=2):
        return refusal(
            project.bisect(f"--repro=hf://{name}", "--package=apache-tvm", *more, code=code)
        )

    assert "--offline" in refused("a/b/there.onnx", "--offline", code=3)
    assert "is no ONNX model" in refused("a/b/there.onnx")
    hub.clear()
    assert "is no ONNX model" in refused("a/b/there.onnx")
    assert hub == []
    assert "HTTP 404" in refused("a/b/absent.onnx")
    assert "names no file" in refused("a/there.onnx")


def test_a_metadata_key_named_location_is_no_external_data(tmp_path):
    (path := tmp_path / "m.onnx").write_bytes(
        onnx() + field(14, field(1, b"location") + field(2, b"Berlin"))
    )
    assert list(read_model(path, "m.onnx").files) == ["model.onnx"]
