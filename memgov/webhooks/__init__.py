"""Telling a tenant's own programs what happened, in the Standard Webhooks format."""
