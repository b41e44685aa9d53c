"""The shapes of skins and expanders, as plain arrays."""
