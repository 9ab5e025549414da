"""The paper: its ablations, its baselines and its tables."""
