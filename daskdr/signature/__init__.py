"""The signature layer."""
