"""The search: choose which builds to test, find what changed, and find the package at fault.

Nothing here runs or stores anything. Callers pass in a runner or a test function.
"""
