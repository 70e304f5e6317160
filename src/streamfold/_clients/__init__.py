"""What a client posts: requests, histories and tokens. None of it is trusted."""
