"""Backs up the database, and restores it without bringing back what was erased."""
