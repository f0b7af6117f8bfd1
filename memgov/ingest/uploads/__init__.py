"""Imports an uploaded file in a background job."""
