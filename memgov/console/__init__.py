"""The web console: one module for each page, thin over the services."""
