"""Fitted models as plain data. They predict with NumPy and SciPy alone, and model files hold them."""
