"""L-BFGS and Newton's method, for dense rows."""
