"""Explaining a model by its SHAP values."""
