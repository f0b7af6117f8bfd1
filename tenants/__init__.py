"""Tenants and what keeps them apart: the tenant scope, row security, roles and keys."""
