"""Backing up the database, and restoring it without bringing back what was erased."""
