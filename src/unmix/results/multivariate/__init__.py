"""The result for several columns, and the summaries made from its draws."""
