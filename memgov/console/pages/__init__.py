"""The console's views, with one module for each group of pages."""
