"""`esharp tune`: times a program over thread counts."""
