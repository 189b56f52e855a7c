"""What a module's users need of its source, kept beside its .mod file."""
