"""Running a study on one EC2 instance."""
