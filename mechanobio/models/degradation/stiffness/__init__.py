"""The residual stiffness of an implant, by voxel finite elements."""
