"""From a typed table to the features that a model is fitted on."""
