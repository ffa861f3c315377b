"""The probe: the part of faultlens that runs inside the project's own Python, beside its tests. PYTEST_DONT_REWRITE

It runs on Python 3.9 and later, and imports nothing but the standard library and, under pytest, that.
"""

FOLDER_VARIABLE = "FAULTLENS_PROBE"  # where a runner's process finds its set-up and leaves its records
OWNER_VARIABLE = "FAULTLENS_PROBE_OWNER"  # for a child of a test: the stem of the files of the process running it
STANDBY_VARIABLE = "FAULTLENS_PROBE_STANDBY"  # for a pytest that is started ahead of its run

# A journal is a sequence of 32-bit words. Zero is unused space. A line is its file's offset plus its number.
WHILE_IMPORTING = 0x80000000  # added to a line that ran because a test imported some module
IMPORTED_AGAIN = 0xC0000000  # added to a file's first line when the process imports that file a second time
SEGMENT_MARK = 0xFF000000  # plus the number of the segment that the following lines belong to
OUTSIDE_TESTS = 0  # the segment for collection, and whatever else no test asked for
