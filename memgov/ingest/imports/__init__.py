"""Reads CSV, XLSX and JSON files, and imports their records as memories."""
