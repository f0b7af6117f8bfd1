"""Records how much a tenant stores, and how that grows."""
