import csv
import subprocess

import numpy as np
import pytest

from benchmarks.reader import correct_and_approve
from napari_mcaunet import report, segment
from napari_mcaunet.cli.main import main
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.workflow.models import change_class
from napari_mcaunet.workflow.session import Session
from tests.scans import save, slices

NASTY = "=<script>$x^$</script>"


@pytest.fixture
def folder(tmp_path):
    return save(slices(4), tmp_path / "series")


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_scan_without_labels_is_segmented_and_marked_unreviewed(folder, program, tmp_path):
    result = segment(folder)
    for suffix in ("html", "pdf", "csv"):
        assert main(["report", str(folder), "-o", str(tmp_path / f"r.{suffix}")]) == 0
    pdf = subprocess.run(
        [program("pdftotext"), tmp_path / "r.pdf", "-"], capture_output=True, text=True, check=True
    ).stdout
    html = (tmp_path / "r.html").read_text(encoding="utf-8")
    for text in (html, pdf):
        assert all(words in text for words in ("Unreviewed", "nothing else", result.model, "apex to base"))
        assert "Phantom" not in text
    assert html.count('src="data:image/png') == html.count("src=") == 2
    (row,) = rows(tmp_path / "r.csv")
    assert float(row["consolidation: volume (mL)"]) == pytest.approx(
        np.count_nonzero(result.findings == 2) * 2.5 * 2.8 * 3e-3
    )
    report(result, tmp_path / "named.html", names=True)
    assert "Anonymous Phantom" in (tmp_path / "named.html").read_text(encoding="utf-8")


def test_a_project_report_counts_and_keeps_text_as_text(folder, tmp_path):
    session, scan = Session(tmp_path / "project", NASTY), open_scan(folder)
    change_class(session.project, Modality.CT, 1, NASTY, "#112233")
    correct_and_approve(session, scan, np.zeros(scan.shape, np.uint8))
    with session.open(scan) as opened:
        opened.reading.comment = NASTY
    session.add([save(slices(2), tmp_path / "unread")])
    for name, options in (
        ("all.html", {}),
        ("all.pdf", {}),
        ("all.csv", {}),
        ("one.html", {"case": "series"}),
        ("one.pdf", {"case": "series"}),
    ):
        report(session.project.folder, tmp_path / name, **options)
    summary, one = ((tmp_path / name).read_text(encoding="utf-8") for name in ("all.html", "one.html"))
    assert "1 of 2 cases approved" in summary
    assert "<td>100</td>" in summary
    assert "Approved by =&lt;script&gt;" in one
    assert "<script>" not in summary + one
    done, unread = rows(tmp_path / "all.csv")
    assert (done["status"], unread["status"], done["comment"]) == ("approved", "new", f"'{NASTY}")
    assert float(done[f"'{NASTY}: volume (mL)"]) == 0
