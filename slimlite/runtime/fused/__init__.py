"""Nodes that a backend kernel computes, each standing for one op or a few."""
