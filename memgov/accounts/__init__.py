"""Services that manage tenants, plans, members, invitations and API keys."""
