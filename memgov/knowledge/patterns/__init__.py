"""Patterns among events, and the strategies that reviewers make of them."""
