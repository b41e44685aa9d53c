"""Tumour and T cells as agents in a plane."""

from mechanobio.models.tumour.model import TumourModel

MODEL = TumourModel
