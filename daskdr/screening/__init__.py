"""The screening layer."""
