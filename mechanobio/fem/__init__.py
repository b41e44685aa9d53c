"""Finite-element machinery that knows no material: assembly, solvers, stepping, output."""
