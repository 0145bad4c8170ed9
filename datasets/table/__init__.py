"""From typed columns to a study's table: its target, its features and the rules for its split."""
