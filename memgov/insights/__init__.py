"""Measures a tenant's memory: health, trends, simulations, tuning and experiments."""
