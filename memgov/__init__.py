"""Governs what AI agents remember."""
