"""What users store: the JSON form, and the pickles of earlier releases."""
