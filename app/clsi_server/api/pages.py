"""The headers of the pages that the service gives to browsers."""

_POLICY = (
    "default-src 'none'",
    "style-src 'self'",
    "img-src 'self' data:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)


def page_headers(*directives: str) -> dict[str, str]:
    """The page may load and call nothing but the service. Further directives say which scripts may run."""
    return {
        "Content-Security-Policy": "; ".join(_POLICY + directives),
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "same-origin",
        # Asked for again at each visit, so that an upgrade never mixes old files with new.
        "Cache-Control": "no-cache",
    }
