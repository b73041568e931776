"""Random work and faults on a real control plane, and a judge who sees only its objects."""
