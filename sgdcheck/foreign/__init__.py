"""The user's own optimizer. Every kind is driven as a generator of iterates, as `python:` is."""
