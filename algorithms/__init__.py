"""The learning algorithms, the contract that each follows, their registry, and preprocessing and tuning."""
