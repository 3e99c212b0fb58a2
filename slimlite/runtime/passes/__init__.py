"""Rewrites of a program, before it meets real shapes."""
