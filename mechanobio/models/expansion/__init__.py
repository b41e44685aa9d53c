"""Skin that grows over a tissue expander."""

from mechanobio.models.expansion.model import Expansion

MODEL = Expansion
