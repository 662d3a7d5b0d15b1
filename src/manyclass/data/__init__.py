"""Tables, columns and the parsing of their cells."""
