"""One request, read as a sidecar reads its first."""

from leery.readers import Reader


def read_body(body, **options):
    return Reader(**options).body(body)
