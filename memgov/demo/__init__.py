"""Two fictional tenants with a past, so that every page of the console has something to show."""
