"""Scans, predictions and classes, and the files that hold them. No torch and no Qt."""
