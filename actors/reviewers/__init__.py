"""The agents that review other sessions' work. The rules are in domain/session/review_gate.py."""
