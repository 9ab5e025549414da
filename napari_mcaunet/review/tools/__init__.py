"""Correction tools. Each reads a case and returns an Edit, and none changes anything itself."""
