"""The format of LIBSVM, LIBLINEAR and SVMlight, read by a compiled pass for speed."""
