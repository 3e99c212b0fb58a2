"""Building a graph from the nodes of a file."""
