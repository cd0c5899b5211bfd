"""Reading tables from files as people save them, and writing tables to files."""
