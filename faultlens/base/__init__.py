"""What every layer needs: errors, atomic saving, safe text and secrets."""
