"""The three papers, reproduced. docs/papers.md has the findings."""
