"""Closing a tenant: a waiting period, then its data and its key are destroyed."""
