"""Plants faults in onnxruntime, and counts how often `debug` names exactly the faulty nodes."""
