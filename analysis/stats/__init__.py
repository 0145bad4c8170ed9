"""The statistical tests. `manova` and `contrasts` load SciPy or statsmodels, so import them on use."""
