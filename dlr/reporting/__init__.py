"""What people read and take elsewhere: summaries, the HTML report, SQL and scorecards."""
