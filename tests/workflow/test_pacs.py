"""Against a real Orthanc on loopback, and a small local server for the ways that servers fail."""

import json
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from dicomweb_client.api import DICOMwebClient

from napari_mcaunet.imaging.dicom import web
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.scan import Details
from napari_mcaunet.review.tools.brush import dab
from napari_mcaunet.workflow import pacs
from napari_mcaunet.workflow.session import Session
from tests.scans import CT, ophthalmic, photograph, slices


@pytest.fixture(scope="module")
def orthanc(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("orthanc")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    settings = {
        "StorageDirectory": str(folder),
        "HttpPort": port,
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
        "Plugins": [str(path) for path in Path("/usr/share/orthanc/plugins").glob("*DicomWeb*")],
        "DicomWeb": {"Enable": True},
    }
    (folder / "settings.json").write_text(json.dumps(settings))
    with subprocess.Popen([program("Orthanc"), folder / "settings.json"], stderr=subprocess.PIPE, text=True) as process:
        assert any("Orthanc has started" in line for line in process.stderr)
        threading.Thread(target=process.stderr.read, daemon=True).start()
        yield f"http://127.0.0.1:{port}/dicom-web"
        process.terminate()


def test_fetch_segment_correct_approve_send_and_read_back(orthanc, data, program, tmp_path, monkeypatch):
    client, sources = (
        DICOMwebClient(orthanc),
        [pydicom.dcmread(path) for path in (data / "ct-dicom/ricord-000082").iterdir()],
    )
    client.store_instances(sources)
    monkeypatch.setattr(web, "PAGE", 16)
    server, session = pacs.Server(orthanc), Session(tmp_path / "project", "simulated")
    assert server.search("nobody") == server.search(dates="1999-01-01") == []
    (series,) = server.search("MIDRC", "2002-01-01 to 2002-12-31", "CT")
    with session.open(*pacs.fetch(session, server, series).cases) as opened:
        opened.segment()
        opened.case.apply(dab(opened.case, (20, 300, 200), 8, 2))
        with pytest.raises(UserError, match="approve"):
            pacs.send(server, opened.result())
        opened.approve()
        result = opened.result()
        assert (pacs.send(server, result), pacs.send(server, opened.result())) == (2, 0)
    for modality in ("SEG", "SR"):
        (found,) = server.search(series.details.patient_id, modality=modality)
        (dataset,) = client.retrieve_series(found.study, found.series)
        dataset.save_as(tmp_path / modality)
        assert (
            "Error"
            not in subprocess.run([program("dciodvfy"), tmp_path / modality], capture_output=True, text=True).stderr
        )
    assert result.scan.shape[0] == 40
    np.testing.assert_array_equal(
        read_labels([tmp_path / "SEG"], result.scan, CT).label_map(CT.findings, result.scan.shape), result.findings
    )
    for group, finding in zip(
        highdicom.sr.srread(tmp_path / "SR").content.get_volumetric_roi_measurement_groups(), CT.findings, strict=True
    ):
        expected = [result.measurements.value(finding.name, name) for name in ("volume", "lesions", "mean density")]
        assert [each.value for each in group.get_measurements()] == pytest.approx(expected)


def test_a_photograph_goes_there_and_back(orthanc, tmp_path):
    DICOMwebClient(orthanc).store_instances([ophthalmic(photograph())])
    server, session = pacs.Server(orthanc), Session(tmp_path / "project")
    with session.open(*pacs.fetch(session, server, *server.search(modality="OP")).cases) as opened:
        opened.case.apply(dab(opened.case, (0, 200, 300), 8, 3))
        opened.approve()
        assert pacs.send(server, opened.result()) == 2


@pytest.fixture
def mock():
    """A server whose every reply is `mock.reply(handler)`: status, type and body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, kind, body = server.reply(self)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


JSON = "application/dicom+json"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, JSON, b""), "credentials"),
        ((503, JSON, b""), "busy"),
        ((302, JSON, b""), "another address"),
        ((200, JSON, b"<html>"), "not DICOMweb"),
    ],
)
def test_a_refusal_names_its_cause_but_not_the_patient(mock, reply, cause):
    mock.reply = lambda handler: reply
    with pytest.raises(UserError, match=cause) as caught:
        pacs.Server(mock.url).search("Phantom")
    assert "Phantom" not in str(caught.value)


def test_no_content_is_no_match_and_silence_is_a_time_out(mock):
    mock.reply = lambda handler: (204, JSON, b"")
    assert pacs.Server(mock.url).search() == []
    mock.reply = lambda handler: time.sleep(1) or (204, JSON, b"")
    with pytest.raises(UserError, match="in time"):
        pacs.Server(mock.url, timeout=0.1).search()


def test_a_broken_download_leaves_nothing_behind(mock, tmp_path):
    datasets = {each.SOPInstanceUID: each for each in slices(3)}

    def reply(handler):
        if (dataset := datasets.get(handler.path.rpartition("/")[2])) is None:
            return 200, JSON, json.dumps([{"00080018": {"vr": "UI", "Value": [uid]}} for uid in datasets]).encode()
        dataset.save_as(tmp_path / "one", enforce_file_format=True)
        body = b"--b\r\nContent-Type: application/dicom\r\n\r\n" + (tmp_path / "one").read_bytes() + b"\r\n--b--"
        return (
            200,
            'multipart/related; type="application/dicom"; boundary=b',
            body[: -5000 if dataset.InstanceNumber == 3 else None],
        )

    mock.reply, session = reply, Session(tmp_path / "project")
    with pytest.raises(UserError, match="Image 3 of 3"):
        pacs.fetch(session, pacs.Server(mock.url), pacs.RemoteSeries("1.2", "1.3", "CT", Details(), 3))
    assert session.cases() == list(session.project.subfolder("scans").iterdir()) == []


@pytest.mark.parametrize("status", [202, 409])
def test_a_partly_refused_upload_says_what_arrived(mock, status):
    failed = {"00081198": {"vr": "SQ", "Value": [{"00081197": {"vr": "US", "Value": [0xA700]}}]}}
    replies = iter([(200, JSON, b"{}"), (status, JSON, json.dumps(failed).encode())])
    mock.reply = lambda handler: next(replies) if handler.command == "POST" else (404, JSON, b"")
    with pytest.raises(UserError, match="holds 1 of the 2"):
        pacs.Server(mock.url).store(slices(2))


def test_an_unknown_certificate_is_refused(mock, program, tmp_path):
    key = tmp_path / "key.pem"
    command = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=localhost",
        "-keyout",
        key,
        "-out",
        tmp_path / "cert.pem",
    ]
    subprocess.run([program("openssl"), *command], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert.pem", key)
    mock.socket = context.wrap_socket(mock.socket, server_side=True)
    with pytest.raises(UserError, match="certificate"):
        pacs.Server(mock.url.replace("http", "https")).search()


def test_credentials_come_from_the_environment_and_never_from_the_address(mock, monkeypatch):
    monkeypatch.setenv("MCAUNET_PACS_TOKEN", "secret")
    seen = []
    mock.reply = lambda handler: seen.append(handler.headers["Authorization"]) or (204, JSON, b"")
    server = pacs.Server(mock.url)
    assert not seen
    server.search()
    assert seen == ["Bearer secret"]
    for address, cause in (
        (mock.url.replace("//", "//me:secret@"), "out of the address"),
        ("http://pacs.invalid", "https only"),
    ):
        with pytest.raises(UserError, match=cause):
            pacs.Server(address)
