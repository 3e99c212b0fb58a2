"""Files and bytes to arrays, with no graph."""
