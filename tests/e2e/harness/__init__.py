"""Helpers for the end-to-end tests. The fixtures that hand them out are in conftest.py."""
