"""What an edit of skills won and lost, against a git ref."""
