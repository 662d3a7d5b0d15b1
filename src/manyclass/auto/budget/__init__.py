"""Keeping a job to a budget of time. The search and the fits watch the clock; earlier steps get fewer rows."""
