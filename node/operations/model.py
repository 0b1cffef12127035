"""Adding the built-in embedding model to an install that came without it."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from msgspec import Struct

from node.common.model_download import download_wheel
from node.common.settings import about
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from protocol.errors import InvalidInput

_one_at_a_time = asyncio.Lock()  # Windows cannot replace files that an earlier call has put to use.


class AddModel(Request, kw_only=True):
    path: (
        Annotated[str, about("The absolute path of a wheel of wordllama; else it is downloaded")]
        | None
    ) = None


class AddedModel(Struct):
    added: bool  # This is false if the node had the model already.
    unembedded: int


@operation("model/add")
async def add_model(caller: Caller, request: AddModel) -> AddedModel:
    """Add the built-in embedding model if it is absent, and embed every shard in the background."""
    node, care = caller.node, caller.vault.care
    if request.path is not None and ("\0" in request.path or not Path(request.path).is_absolute()):
        raise InvalidInput("the path of the wheel must be absolute")
    async with _one_at_a_time:
        if is_absent := not await care.has_built_in_model():
            if request.path:
                await care.add_built_in_model(Path(request.path))
            else:
                scratch = await asyncio.to_thread(TemporaryDirectory)
                try:
                    wheel = await asyncio.to_thread(download_wheel, Path(scratch.name))
                    await care.add_built_in_model(wheel)
                finally:
                    await asyncio.to_thread(scratch.cleanup)
            node.tenants.embed_anew()
    return AddedModel(is_absent, (await caller.vault.summary()).unembedded)
