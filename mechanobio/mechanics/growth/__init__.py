"""Growth laws, and their integration at material points."""
