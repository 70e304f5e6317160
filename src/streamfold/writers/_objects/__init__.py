"""The ways in which an object's previews and its value reach a client."""
