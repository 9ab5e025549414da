"""Measurements of a label map, in real units where the scan has them."""
