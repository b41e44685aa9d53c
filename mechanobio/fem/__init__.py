"""Finite-element machinery that knows no material: assembly, solvers, output."""
