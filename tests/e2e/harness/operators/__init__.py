"""Stand-ins for the operators of docs/operators.md, after their source.

Each makes the pods, Jobs, StatefulSets and PodGroups that the real one makes, in the same order and
with the same names, owners and labels. Services, secrets and containers' commands are left out.
real.py runs the operators themselves in their place.
"""
