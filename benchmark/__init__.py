"""Find out whether more advanced learning algorithms pay on tabular business data."""
