"""Reading the files that people bring into the fields of memories. It needs no database."""
