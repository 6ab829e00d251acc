"""A kubeconfig user whose credential plugin is a line of Python."""

import sys

EXEC_VERSION = "client.authentication.k8s.io/v1"


def plugin(code):
    return {"exec": {"apiVersion": EXEC_VERSION, "command": sys.executable, "args": ["-S", "-c", code]}}
