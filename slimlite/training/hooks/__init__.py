"""Hooks: what a monitored session does around each run, and at its start and its end."""
