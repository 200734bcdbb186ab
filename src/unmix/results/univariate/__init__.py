"""The posterior for one column, and the summaries made from its draws."""
