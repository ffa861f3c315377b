"""The bounded loop that proposes patches and verifies them."""
