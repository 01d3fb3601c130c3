"""The methods layer."""
