"""The HTTP sidecar behind `leery serve`. Its interface is HTTP, and nothing here is public in Python.

    request ── access ── uploads ── posts (or worker) ── intake ──> sidecar ──> journal, store

`api` and `posting` hold the routes. `sidecar` is a monitor that survives crashes, and knows nothing of HTTP.
docs/serve.md is the manual.
"""
