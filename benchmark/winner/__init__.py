"""Using a dataset's winning model: explaining it, and scoring new rows."""
