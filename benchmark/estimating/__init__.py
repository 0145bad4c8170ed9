"""What a study would take and cost."""
