"""Results computed from source files: built in parallel, and kept between runs."""
