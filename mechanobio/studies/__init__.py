"""Studies sample any model, fit a surrogate to it, and question that. They know no physics."""
