"""The HTTP beneath the adapters. No HTTP library is imported until a call needs it.

`default_client`, `over_httpx2` and `over_aiohttp` are the transports. The first finds a way in
`routes`, takes one of the `links` from a `pool`, and in async code has a back end for each event
loop. `credentials` signs requests for the clouds.
"""
