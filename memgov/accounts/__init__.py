"""The services that change tenants, their members and their keys."""
