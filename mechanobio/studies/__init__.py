"""Studies: sample any model, fit a surrogate to it, and ask that questions. They know no physics."""
