"""Takes source files to objects and executables: translates, compiles and links."""
