import numpy as np
import pytest

from napari_mcaunet import segment
from napari_mcaunet.imaging.arrays import scan_from_array
from napari_mcaunet.imaging.reading import as_display, open_scan
from napari_mcaunet.review.measure.measuring import measure
from napari_mcaunet.review.measure.presence import NO_LUNG
from tests.scans import CT, FUNDUS, photograph, save, set_pixels, slices

BALL, LUNG = 4 / 3 * np.pi * 20**3 / 1000, 4 / 3 * np.pi * 45 * 70 * 60 / 1000


def chest(folder, heights, tilt=0.0, turn=1):
    """Two ellipsoid lungs, a ball of −400 HU in the right one, and a pocket of bowel gas."""
    datasets = slices(len(heights), step=2)
    across, down = np.array([turn, 0, 0]), turn * np.array([0, np.cos(tilt), -np.sin(tilt)])
    rows, columns = np.indices((256, 256))[..., None] - 127.5
    for dataset, height in zip(datasets, heights, strict=True):
        points = 1.2 * columns * across + 1.1 * rows * down + (0, 0, height)

        def inside(centre, radii, points=points):
            return (((points - centre) / radii) ** 2).sum(axis=-1) <= 1

        pixels = np.where(inside((0, 0, 0), (140, 100, 900)), 30, -1000)
        pixels[inside((-65, 0, 0), (45, 70, 60)) | inside((65, 0, 0), (45, 70, 60)) | inside((30, 0, -85), 18)] = -850
        pixels[inside((-65, 10, 5), 20)] = -400
        set_pixels(dataset, (pixels + 1024).astype(np.int16))
        dataset.ImageOrientationPatient = [round(float(each), 6) for each in (*across, *down)]
        dataset.ImagePositionPatient, dataset.PixelSpacing = points[0, 0].round(4).tolist(), [1.1, 1.2]
    return open_scan(save(datasets, folder))


@pytest.mark.parametrize(
    "options",
    [
        {"heights": np.arange(-110, 80, 2.5)},
        {"heights": np.r_[np.arange(-110, 4, 4.0), np.arange(4, 80, 1.5)]},
        {"heights": np.arange(-110, 80, 2.5), "tilt": 0.3},
        {"heights": np.arange(-110, 80, 2.5), "turn": -1},
    ],
    ids=["plain", "uneven", "tilted", "prone"],
)
def test_a_phantom_measures_within_one_percent(tmp_path, options):
    scan = chest(tmp_path, **options)
    result = measure(scan, (scan.pixels == -400).view(np.uint8), (scan.pixels == -850).view(np.uint8), CT)
    expected = {"volume": BALL, "lesions": 1, "share of right lung": 100 * BALL / LUNG, "share of left lung": 0}
    expected |= {"share of both lungs": 50 * BALL / LUNG, "mean density": -400}
    assert {name: result.value("ground-glass opacity", name) for name in expected} == pytest.approx(expected, rel=0.01)
    assert [result.value(f"{side} lung", "volume") for side in ("left", "right")] == pytest.approx([LUNG] * 2, rel=0.01)
    assert result.unit == "mL"
    assert max(result.profile["ground-glass opacity"]) == pytest.approx(100 * 400 / (2 * 45 * 70), rel=0.1)


def test_a_ct_without_lung_says_so(data):
    folder = data / "ct-dicom/single-slices"
    assert NO_LUNG in segment(folder / "abdomen.dcm").measurements.notes
    assert not segment(folder / "mostly-clear.dcm").measurements.notes


def test_no_unit_is_invented(data):
    picture = as_display(open_scan(data / "ct-dicom/single-slices/opacities-2.dcm").pixels[0])
    result = segment(scan_from_array(picture))
    assert {each.unit for each in result.measurements.quantities} == {"pixels", "%", ""}
    assert result.measurements.value("consolidation", "area") == np.count_nonzero(result.findings == 2)
    assert "sizes are in pixels" in result.measurements.notes[0]


@pytest.mark.parametrize(("eye", "side"), [("right", "nasal"), ("left", "temporal")])
def test_fundus_sizes_are_in_disc_diameters_and_quadrants_follow_the_eye(eye, side):
    scan = scan_from_array(photograph())
    rows, columns = np.indices(scan.shape[1:])
    disc, findings = (np.hypot(rows - 200, columns - 450) <= 40)[None].view(np.uint8), np.zeros(scan.shape, np.uint8)
    findings[0, 150:170, 340:360] = 2
    assert measure(scan, findings, disc, FUNDUS).value("hard exudate", f"superior {side} lesions") is None
    result = measure(scan, findings, disc, FUNDUS, eye, (199, 300))
    assert result.value("hard exudate", "area") == pytest.approx(400 / 80**2, rel=0.01)
    assert result.value("hard exudate", f"superior {side} lesions") == 1
    assert result.value("hard exudate", "nearest to the fovea") == pytest.approx(50 / 80, rel=0.01)
    assert measure(scan, findings, 0 * disc, FUNDUS).unit == "pixels"
