"""The cohort layer."""
