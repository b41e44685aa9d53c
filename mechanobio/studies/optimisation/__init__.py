"""Optimisation of a model's inputs, with or without uncertainty."""
