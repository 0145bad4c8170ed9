"""The bounds past which a source is refused. All are far beyond ordinary use."""

MIN_ROWS = 30
MAX_COLUMNS = 20_000
MAX_CLASSES = 200
MAX_JSON_DEPTH = 100
MAX_LINE_BYTES = 2_000_000  # bytes in a line of text, and so in a cell

# An archive may always unpack to the first bound, and beyond it to the second times its own size.
FREE_EXPANSION = 200_000_000
MAX_EXPANSION = 500
MAX_MEMBERS = 2_000_000
MAX_NESTING = 4

# Workbooks, ARFF and a JSON list are parsed whole, in about this many bytes of memory for each byte of the file.
MEMORY_PER_BYTE = 15

# A sheet's table may span this many cells, or as many as its unpacked file has bytes.
FREE_CELLS = 2_000_000

# These two refuse nothing. They bound what is held in memory at once.
BATCH_BYTES = 1 << 26
MAX_DISTINCT = 2000  # a column with more distinct cells is typed from a sample, plus the cells that differ from it

EXACT_INTEGERS = 10**15  # a float holds any smaller one, and a larger one is a code
