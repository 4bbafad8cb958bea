"""Seeded generators of simulated tables."""
