"""Reading and writing: volumes, records and the folder of a result."""
