"""Tells people and programs what happened, by notices, e-mail and webhooks."""
