"""The services that change tenants, their plans, their members and their keys."""
