"""A file as the parts that an edit can change one at a time, with what each reads and writes."""
