"""The HTML page that shows where a model is confused."""
