"""The hosts, faults and accounts behind scripts/chaos."""
