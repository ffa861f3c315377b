"""The sandbox around changed code: what it may see and do, and the ways of each system to hold it to that."""
