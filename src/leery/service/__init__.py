"""The HTTP sidecar behind `leery serve`. Its interface is HTTP, and nothing here is public in Python.

    request ── access ── uploads ── posts (or worker) ── queueing ──> sidecar ──> store

`server`, `access`, `uploads` and `worker` belong to the process, and all the rest to a `model` of its `fleet`. `api`
and `posting` hold the routes. `sidecar` is a monitor that survives crashes, and knows nothing of HTTP.
"""
