"""A node with nobody at the keyboard: health and metrics, services, and tenants."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp import web

    from node.server.node import Node


def add_monitoring(app: "web.Application", node: "Node") -> list["web.AbstractResource | None"]:
    """Mount GET /healthz and /metrics, and count the operations that this app serves."""
    from node.server import monitoring  # `service` imports this package, and needs no aiohttp

    return monitoring.mount(app, node)
