"""The statistical tests. Except for `bootstrap`, they load SciPy or statsmodels, so import them on use."""
