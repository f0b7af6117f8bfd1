"""The base views, lists, forms, tables and charts that pages are built from."""
