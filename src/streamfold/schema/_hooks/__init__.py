"""The strict rules for plain types: cattrs hooks, and the JSON Schema that matches them."""
