"""Records tests from inside the project's own Python. PYTEST_DONT_REWRITE

It runs on Python 3.9 and later, and imports nothing but the standard library and, under pytest, that.
"""

PROTOCOL = 1  # of the events and journals that the supervisor reads

FOLDER_VARIABLE = "FAULTLENS_PROBE"  # where this pytest process finds its plan and leaves its records
OWNER_VARIABLE = "FAULTLENS_PROBE_OWNER"  # for a child of a test: the stem of the files of the process running it

# A journal is a sequence of 32-bit words. Zero is unused space. A line is its file's offset plus its number.
WHILE_IMPORTING = 0x80000000  # added to a line that ran because a test was the first to import some module
SEGMENT_MARK = 0xFF000000  # plus the number of the segment that the following lines belong to
OUTSIDE_TESTS = 0  # the segment for collection, and whatever else no test asked for
