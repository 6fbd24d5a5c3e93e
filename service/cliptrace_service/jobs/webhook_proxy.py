"""Selects the proxy for one webhook URL from the standard environment variables.

httpx parses all proxy variables for every request, so one value that it rejects, such as
`NO_PROXY=[::1]`, fails even the requests to which that value does not apply.
"""

from urllib.request import getproxies, proxy_bypass

import httpx

from cliptrace.core.errors import InvalidInputError


def select_proxy(url: httpx.URL) -> httpx.Proxy | None:
    """Return the proxy for `url`, or None for a direct connection.

    Raise `InvalidInputError` if the variable that applies to `url` is invalid.
    """
    proxies = getproxies()
    scheme = url.scheme if url.scheme in proxies else "all"
    # An IPv6 address is bracketed in `netloc` and bare in `host`. NO_PROXY may use either form.
    if scheme not in proxies or proxy_bypass(url.netloc.decode()) or proxy_bypass(url.host):
        return None
    proxy_url = proxies[scheme]
    try:
        return httpx.Proxy(proxy_url if "://" in proxy_url else f"http://{proxy_url}")
    except (ValueError, httpx.InvalidURL):
        # The message omits the value, which may contain a password.
        raise InvalidInputError(
            f"{scheme.upper()}_PROXY applies to the webhook host {url.host}, but is not an http, "
            "https, socks5 or socks5h URL. Correct it, or add the host to NO_PROXY."
        ) from None
