"""Stored runs as a page, figures and tables. Importing this loads no plotting library."""
