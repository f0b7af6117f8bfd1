"""Analyses text: importance, claims, facts and secrets. It has no database models."""
