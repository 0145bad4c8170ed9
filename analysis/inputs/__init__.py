"""What an analysis is given: results, predictions and facts about the study."""
