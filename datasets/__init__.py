"""From a source to a typed table, its split and its variants."""
