"""Routine forgetting: the policy, the sweep, the review queue, the archive and backups."""
