"""What every layer stands on: the machine, limits, secrets, JSON scanning and plain data."""
