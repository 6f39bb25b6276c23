"""How text is cut into rows and cells, and where the table is in it."""
