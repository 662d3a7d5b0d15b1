"""One reader for each format, listed in `formats.py`.

A reader is `read(request)`. It yields batches of rows as `FileTable`s, which also say which column the format takes as
the label. A file with only a header gives one empty batch; a file that gives none is refused as empty.
"""
