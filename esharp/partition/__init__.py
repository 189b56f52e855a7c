"""Plans each site: its tier, its lanes and what it costs. Decides, and prints nothing."""
