"""What is particular to each format that a `ReplyWriter` writes."""
