"""Tables, curves, belief maps and video. Nothing here runs an agent."""
