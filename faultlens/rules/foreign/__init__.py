"""What the rules share for code in other languages than Python."""
