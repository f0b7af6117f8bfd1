"""Finds the patterns that `knowledge.patterns` stores."""
