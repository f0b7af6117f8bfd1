"""Counts of subjects, with differential privacy."""
