"""From bytes to events: framing, partial JSON, replies and objects, each a package of its own."""
