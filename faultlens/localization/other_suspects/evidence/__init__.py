"""Each module is one kind of evidence. Its function `clues` yields what that says of lines beyond the source."""
