"""The process that `Job.start` launches."""

import sys
from pathlib import Path

import psutil

from mcaunet_training.jobs.folder import Job
from mcaunet_training.jobs.runner import run_job
from napari_mcaunet.imaging.errors import UserError

psutil.Process().nice(
    psutil.BELOW_NORMAL_PRIORITY_CLASS if sys.platform == "win32" else max(psutil.Process().nice(), 5)
)
try:
    run_job(Job(Path(sys.argv[1])), queue=True)
except UserError as error:
    sys.exit(str(error))
