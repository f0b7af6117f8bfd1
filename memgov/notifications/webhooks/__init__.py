"""Sends events to a tenant's own programs, in the Standard Webhooks format."""
