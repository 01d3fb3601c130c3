"""Agreement with R on whole public cohorts."""
