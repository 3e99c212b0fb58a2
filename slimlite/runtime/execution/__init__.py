"""Binding a program to real shapes, and running it."""
