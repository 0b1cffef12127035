"""The owner's operations on tenants."""

import asyncio
from datetime import datetime

from msgspec import Struct, structs

from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.tenants.register import Endpoint


class OfTenant(Request, kw_only=True):
    name: str


class RemoveTenant(OfTenant, kw_only=True):
    erase: bool = False  # delete its memory too


class TenantView(Struct):
    name: str
    added: datetime
    folder: str


class TenantAdded(Endpoint, kw_only=True):
    name: str
    token: str  # given this once
    warnings: list[str]


class TenantList(Endpoint, kw_only=True):
    tenants: list[TenantView]
    warnings: list[str]


class TenantRemoved(Struct):
    name: str
    folder: str
    erased: bool


@operation("tenant/add")
async def add(caller: Caller, request: OfTenant) -> TenantAdded:
    """Make a tenant, with a memory of its own and a token for it."""
    tenants, name = caller.node.tenants, request.name
    token, warnings = await tenants.add(name), _unreachable(caller)
    if await asyncio.to_thread(tenants.folder_of(name).exists):
        warnings.append(
            f"this token opens the memory of the earlier tenant {name}: for someone else, "
            f"first run `memlane tenant remove {name} --erase`, or choose another name"
        )
    return TenantAdded(
        name=name, token=token, warnings=warnings, **structs.asdict(tenants.endpoint)
    )


@operation("tenant/list")
async def list_tenants(caller: Caller, request: Request) -> TenantList:
    """List the tenants, and where they connect."""
    tenants = caller.node.tenants
    found = [TenantView(n, t.added, str(tenants.folder_of(n))) for n, t in tenants.by_name.items()]
    warnings = _unreachable(caller) if found else []
    return TenantList(tenants=found, warnings=warnings, **structs.asdict(tenants.endpoint))


@operation("tenant/remove")
async def remove(caller: Caller, request: RemoveTenant) -> TenantRemoved:
    """Revoke a tenant's token, and end its requests."""
    tenants = caller.node.tenants
    await tenants.remove(request.name, request.erase)
    return TenantRemoved(request.name, str(tenants.folder_of(request.name)), request.erase)


def _unreachable(caller: Caller) -> list[str]:
    off = 'tenants cannot connect: set tenant_listen = ":7743" in config.toml, and restart the node'
    node = caller.node
    return (
        []
        if node.tenants.endpoint.url
        else [node.vault.supervisor.faults.get("tenant_listen", off)]
    )
