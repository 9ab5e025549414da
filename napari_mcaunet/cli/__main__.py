"""`python -m napari_mcaunet.cli`, for launchers such as torchrun."""

from napari_mcaunet.cli.main import main

raise SystemExit(main())
