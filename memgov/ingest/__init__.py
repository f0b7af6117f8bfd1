"""Writes, edits, imports and repairs memories, and takes feedback on them."""
