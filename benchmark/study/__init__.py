"""What a study is, and its folder. Nothing here runs a job."""
