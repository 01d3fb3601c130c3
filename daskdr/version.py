"""The version of daskdr."""

__version__ = "0.1.0"
