"""Two small servers that stream a model's reply on. See docs/endpoints.md."""
