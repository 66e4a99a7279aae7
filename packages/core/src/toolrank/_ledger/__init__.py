"""What each conversation was shown, for routes that have no state of their own."""
