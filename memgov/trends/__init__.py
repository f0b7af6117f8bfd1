"""What a tenant holds now, and how its usage has grown."""
