"""Editing the policy, with a preview, and its history."""
