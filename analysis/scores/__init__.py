"""From jobs to the scores of algorithms and tiers."""
