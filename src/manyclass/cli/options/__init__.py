"""The flags that verbs share."""
