"""One reader a format. Each is `read(request)`, and yields at least one `FileTable`, if only an empty one."""
