"""The conversation rules, free of any wire format or framework."""
