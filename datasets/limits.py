"""The bounds past which a source is refused. All are far beyond ordinary use."""

FEWEST_ROWS = 30
MOST_COLUMNS = 20_000
MOST_CLASSES = 200
DEEPEST_JSON = 100
LONGEST_LINE = 2_000_000  # bytes in a line of text, and so in a cell

# An archive may always unpack to the first bound, and beyond it to the second times its own size.
FREE_EXPANSION = 200_000_000
MOST_EXPANSION = 500
MOST_MEMBERS = 2_000_000
MOST_NESTING = 4

# Workbooks, ARFF and a JSON list are parsed whole, in about this many bytes of memory for each byte of the file.
MEMORY_PER_BYTE = 15

# These two refuse nothing. They bound what is held in memory at once.
BATCH_BYTES = 1 << 26
MOST_DISTINCT = 2000  # a column with more different cells is typed on a sample, and on whatever departs from it

EXACT_INTEGERS = 10**15  # a float holds any smaller one, and a larger one is a code
