"""Two servers that stream a model's reply on. See docs/endpoints.md and docs/chat-page.md."""
