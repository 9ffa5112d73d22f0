"""The parts of from_torch.py. A module goes through tracing, translating, nesting and checking."""
