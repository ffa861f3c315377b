"""`faultlens watch`: runs the tests that each save may have changed, and shows the cause of what fails."""
