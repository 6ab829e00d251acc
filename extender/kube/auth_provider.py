"""The token that a kubeconfig's `auth-provider` has stored.

We never renew it. An issuer may replace the refresh token as it does so, and kubectl would be left with
the old one.
"""

import time
from base64 import urlsafe_b64decode

from extender.kube.kubeconfig import AuthProvider
from extender.model.shape import Shape
from extender.util.codec import decode
from extender.util.errors import BadInput
from extender.util.text import quoted

EXPIRES_EARLY_BY = 10.0
"""The same as in kubectl, so that kubectl renews every token that we refuse."""

_SUCCESSORS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


class _Claims(Shape):
    exp: float = 0


def stored_token(provider: AuthProvider) -> str:
    if successor := _SUCCESSORS.get(provider.name):
        raise BadInput(
            f"the {provider.name} auth-provider was removed in kubectl 1.26; "
            f"use the credential plugin {successor}"
        )
    if provider.name != "oidc":
        raise BadInput(f"its auth-provider {quoted(provider.name)} is unknown; use a credential plugin")
    token = (provider.config or {}).get("id-token")
    if not token or _expiry(str(token)) < time.time() + EXPIRES_EARLY_BY:
        state = "has expired" if token else "is missing"
        raise BadInput(f"its OIDC id-token {state}; any kubectl command that reaches the cluster renews it")
    return str(token)


def _expiry(token: str) -> float:
    try:
        _, claims, _ = token.split(".")
        return decode(urlsafe_b64decode(f"{claims}=="), _Claims).exp
    except (BadInput, ValueError):  # the complaint could quote the token
        raise BadInput("its OIDC id-token is not a JWT; remove it and log in again") from None
