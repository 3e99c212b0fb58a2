"""Answering `import tensorflow`: its modules, their names, and advice on what is lacking."""
