"""Runs of any model over a sampling plan, and their store."""
