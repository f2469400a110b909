"""Figures. Matplotlib is slow to import, so import these modules only when drawing."""
