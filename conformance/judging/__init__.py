"""From a graph to a verdict. Nothing here knows where the graph came from."""
