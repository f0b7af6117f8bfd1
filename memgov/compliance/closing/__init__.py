"""Closes a tenant: after a waiting period, its data and its key are destroyed."""
