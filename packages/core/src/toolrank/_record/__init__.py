"""The activity record: what was selected, searched for, called and refused, and a report on it."""
