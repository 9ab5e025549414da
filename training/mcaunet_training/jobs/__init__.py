"""Training jobs: self-contained folders that a process of their own runs."""
