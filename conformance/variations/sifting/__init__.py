"""Chooses the variations of `standard`, by rules that know no operator and no backend."""
