"""napari layers, dock widgets, keys and workers: the only package that knows Qt."""
