"""Small edits to one statement, each weighted by how often that kind of slip is made."""
