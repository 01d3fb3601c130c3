"""The grid layer."""
