"""Loads two fictional tenants, so that every page of the console has something to show."""
