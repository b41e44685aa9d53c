"""The readers of mesh files, and what makes a checked mesh of their contents."""
