"""A magnesium implant that degrades by nonlocal transport."""
