from tests.hosts import each_host, host, open_host

__all__ = ["each_host", "host", "open_host"]
