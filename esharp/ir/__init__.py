"""The typed program, and the loops that its sites become. Imports nothing else of ours."""
