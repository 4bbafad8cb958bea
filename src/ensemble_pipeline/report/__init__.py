"""What a person reads: the terminal, the leaderboard and report.html."""
