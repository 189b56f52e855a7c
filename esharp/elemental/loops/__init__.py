"""Lowers a DO loop in order, and then rewrites it until its trips are independent."""
