"""The one write path, with edits, feedback and import. Every door goes through it."""
