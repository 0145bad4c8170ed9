"""Everything that asks whether one thing beats another."""
