"""The append-only log of an experiment, and the views that come from it."""
