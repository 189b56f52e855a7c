"""`esharp explain --html`: the source and its sites, as one page that needs nothing else."""
