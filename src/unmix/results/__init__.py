"""What the entry points return, and the summaries made from draws."""
