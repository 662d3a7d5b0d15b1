"""Telling a table's rows from its title, header, units, notes and totals, whatever its format."""
