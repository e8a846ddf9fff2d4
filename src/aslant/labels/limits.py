"""How much a label file may hold. Each limit is well above the largest public data sets."""

LARGEST_FILE = 2 << 30  # bytes; and for all of a zip, unpacked
LARGEST_YAML = 1 << 20
ZIP_RATIO = 100  # text of coordinates shrinks about threefold
LARGEST_NUMBER = 1e12
LONGEST_SIDE = 100_000_000  # pixels, as a label file states them
LONGEST_NAME = 1000  # characters, of a class or an image
MOST_COLUMNS = 1000
MOST_CLASSES = 100_000
MOST_KEYPOINTS = 1000  # of one object
MOST_KEYPOINTS_IN_ALL = 100_000_000  # the objects times the most that one has
