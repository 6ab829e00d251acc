"""Which proxy kubectl would take to reach a server."""

import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from yarl import URL

from extender.util.errors import BadInput

SOCKS = "socks5"
_SOCKS_PORT = 1080


def proxy_for(server: str, configured: str | None) -> URL | None:
    """The kubeconfig's `proxy-url` if there is one, or else the environment's."""
    text = configured or _from_environment(server)
    if not text:
        return None
    with suppress(ValueError):
        url = URL(text)
        if url.host and url.scheme in ("http", "https"):
            return url
        if url.host and url.scheme in (SOCKS, "socks5h"):  # either way, the proxy resolves names
            return url.with_scheme(SOCKS).with_port(url.port or _SOCKS_PORT)
    # Not quoted, since it may hold a password.
    source = "proxy-url" if configured else f"{urlsplit(server).scheme.upper()}_PROXY"
    raise BadInput(f"{source} must be like http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT")


def _from_environment(server: str) -> str | None:
    """As in Go. aiohttp would look on a thread for each request, and send ~/.netrc."""
    url, proxies = urlsplit(server), getproxies()
    if url.hostname == "localhost" or proxy_bypass(url.netloc):
        return None
    with suppress(ValueError):
        address = ipaddress.ip_address(url.hostname or "")
        if address.is_loopback or any(_contains(each, address) for each in proxies.get("no", "").split(",")):
            return None
    proxy = proxies.get(url.scheme)
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


def _contains(network: str, address: ipaddress.IPv4Address | ipaddress.IPv6Address) -> bool:
    try:
        return address in ipaddress.ip_network(network.strip(), strict=False)
    except ValueError:
        return False
