"""Tissue of any shape that grows in volume."""

from mechanobio.models.growth.model import TissueGrowth

MODEL = TissueGrowth
