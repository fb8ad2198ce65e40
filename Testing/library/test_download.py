"""Selection on idc-index's real index, and the transfer from a stand-in for its S3 bucket."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from idc_index import index

from NoduleClassifierLib import read_ct
from NoduleClassifierLib.datasets.lidc.database import series_by_patient
from NoduleClassifierLib.datasets.lidc.download import Archive
from NoduleClassifierLib.imaging.dicom.images import CtImage, read_ct_image


@pytest.fixture
def bucket(monkeypatch):
    """Serves the files that a test puts in `files`, under any prefix, and notes the prefixes asked for."""

    class Bucket(BaseHTTPRequestHandler):
        files, prefixes = {}, []

        def do_GET(self):
            address = urlsplit(self.path)
            if prefix := parse_qs(address.query).get("prefix"):
                self.prefixes.extend(prefix)
                entries = "".join(
                    f"<Contents><Key>{prefix[0]}{name}</Key><Size>{path.stat().st_size}</Size>"
                    "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"
                    for name, path in self.files.items()
                )
                body = (
                    f"<ListBucketResult><IsTruncated>false</IsTruncated>{entries}</ListBucketResult>".encode()
                )
            else:
                path = self.files.get(address.path.rpartition("/")[2])
                body = path.read_bytes() if path else b""
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 512  # the client opens a connection for each file at once

    with Server(("127.0.0.1", 0), Bucket) as server:
        monkeypatch.setattr(index, "aws_endpoint_url", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield Bucket
        server.shutdown()


def test_the_index_has_every_annotated_scan():
    selected = {(series.patient_id, series.uid) for series in Archive().select(None)}
    assert selected == {(patient, uid) for patient, own in series_by_patient().items() for uid in own}


def test_patients_are_named_as_users_type_them(cli, tmp_path):
    chosen = Archive().select(["3", "0003,", "lidc-idri-0132"])
    assert [series.patient_id[-4:] for series in chosen] == ["0003", "0132", "0132"]
    assert "1 CT series, 74 MB" in cli("download", 3, "--dry-run", "--out", tmp_path).out
    for patients, words in (([2000], "no patient LIDC-IDRI-2000"), (["x"], "names no"), ([], "Give either")):
        assert words in cli("download", *patients, "--dry-run", "--out", tmp_path).err


def test_a_series_appears_only_when_it_is_whole(cli, bucket, patient_folder, tmp_path):
    out = tmp_path / "it's a földer 肺"
    slices = {
        path.name: path for path in patient_folder.rglob("*.dcm") if isinstance(read_ct_image(path), CtImage)
    }
    bucket.files.update(list(slices.items())[:-1])
    failed = cli("download", 3, "--out", out)
    assert (failed.code, list(out.iterdir())) == (2, [])
    assert "Only 139 of the 140 files" in failed.err
    bucket.files.update(slices)
    assert [cli("download", 3, "--out", out).code for _ in range(2)] == [0, 0]
    assert (read_ct(out / "LIDC-IDRI-0003").voxels == read_ct(patient_folder).voxels).all()
    table = index.IDCClient.client().index.query("PatientID == 'LIDC-IDRI-0003' and Modality == 'CT'")
    assert bucket.prefixes == [f"{table['crdc_series_uuid'].item()}/"] * 2
