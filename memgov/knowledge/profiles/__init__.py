"""Profiles: a subject's interests, and how they change."""
