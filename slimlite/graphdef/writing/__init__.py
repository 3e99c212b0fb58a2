"""Writing a graph as the nodes of a file."""
