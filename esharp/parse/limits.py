"""The most that the front end reads. docs/source.md lists these."""

SOURCE_BYTES = 32 * 1024 * 1024  # of one file, with all that it includes
INCLUDE_DEPTH = 50
INCLUDE_COUNT = 10_000  # INCLUDE lines followed from one file
STATEMENT_LENGTH = 500_000  # characters, without comments
PARENTHESIS_DEPTH = 250
EXPRESSION_DEPTH = 5_000  # a sum of n terms is n deep
CONSTRUCT_DEPTH = 500

PYTHON_FRAMES = 30_000  # the recursion that all these depths take together, with room to spare
