"""The results for columns that are independent within each component, and for angles."""
