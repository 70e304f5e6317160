"""The HTTP beneath the adapters. No HTTP library is imported until a call needs it.

`default_client`, `over_httpx2` and `over_aiohttp` are the transports. `credentials` signs requests
for the clouds.
"""
