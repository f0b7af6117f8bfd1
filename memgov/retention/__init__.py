"""Routine forgetting: the sweep, the review queue, the archive and backups."""
