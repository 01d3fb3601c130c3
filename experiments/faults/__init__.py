"""Break a real cluster while it works, and check that the results are those of one process."""
