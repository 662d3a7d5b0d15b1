"""Growing a decision tree with exact splits."""
