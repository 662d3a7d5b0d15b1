class FetchError(Exception):
    """A set cannot be had. The message names the cause and the remedy."""
