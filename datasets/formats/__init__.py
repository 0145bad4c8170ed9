"""From files to a table of cells as they were written."""
