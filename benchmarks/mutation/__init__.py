"""Plants faults in the reference by rule, and counts how many the `standard` profile catches."""
