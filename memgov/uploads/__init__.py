"""Importing a file that was uploaded, as a job."""
