"""The `mcaunet` command."""
