"""The parsers of volume-mesh files, and what makes a checked mesh of their contents."""
