"""Peak memory with a 600×512×512 series segmented and all side outputs on view, over that of an empty napari."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import ROOT, ensure_screen
from benchmarks.series import long_series


def _measure(series):
    from benchmarks.driver import spin

    if series == "none":
        import napari

        napari.Viewer()
        spin(1)
        return
    from benchmarks.window import draw, window

    with window(Path(series)) as driver:
        driver.key("Shift+T")
        for index in range(0, 600, 3):
            driver.station.view.go_to_slice(index)
            draw(driver.station.canvas)
        driver.panel.tabs.setCurrentIndex(1)
        spin(1)
        driver.settle()


def run(args):
    ensure_screen()
    with tempfile.TemporaryDirectory() as folder:
        bare, ours = (
            int(
                subprocess.run(
                    [sys.executable, "-m", __name__, each], cwd=ROOT, check=True, stdout=subprocess.PIPE
                ).stdout.split()[-1]
            )
            / 1e6
            for each in ("none", long_series(Path(folder, "series"), 600))
        )
    return {"peak_gb": ours - bare, "bare_napari_gb": bare}


if __name__ == "__main__":
    _measure(sys.argv[1])
    print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
