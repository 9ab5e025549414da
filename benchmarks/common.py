"""What the benchmarks share: the data, a screen, a clock and the hardware's name."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("MCAUNET_DATA", ROOT.parent / "shared" / "data"))
RESULTS = Path("benchmark-results")
"""Where plots go."""


def ensure_screen(size: str = "1366x768") -> None:
    """Start Xvfb where Linux has no screen, and end it with this process."""
    if sys.platform != "linux" or os.environ.get("DISPLAY"):
        return
    # The shell ends the server when this process's end of the pipe closes: after Qt has gone, and also after a crash.
    script = f"Xvfb -displayfd 1 -screen 0 {size}x24 -nolisten tcp -noreset & read _; kill $!"
    server = subprocess.Popen(
        ["sh", "-c", script], stdin=os.pipe()[0], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    os.environ["DISPLAY"] = f":{server.stdout.readline().strip()}"


def median_ms(action: Callable[[], object], repeats: int, warm_up: int = 1) -> float:
    times = []
    for _ in range(warm_up + repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[warm_up:])


def hardware() -> dict[str, object]:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = [line.partition(":")[2].strip() for line in info.splitlines() if line.startswith("model name")]
    return {
        "processor": names[0] if names else platform.processor(),
        "cores": os.cpu_count(),
        "bfloat16": "avx512_bf16" in info or "amx_bf16" in info,
        "system": platform.system(),
    }
