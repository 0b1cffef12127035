"""A real node that also writes each `hook` request and its answer to the file named by argv[1]."""

import sys

import msgspec

from node.entry import main
from node.operations.registry import load_operations


def record_hooks(path):
    operations = load_operations()
    answer = operations["hook"].handler

    async def recorded(caller, request):
        injection = await answer(caller, request)
        exchange = msgspec.to_builtins(request) | msgspec.to_builtins(injection)
        with open(path, "ab") as file:
            file.write(msgspec.json.encode(exchange) + b"\n")
        return injection

    operations["hook"] = msgspec.structs.replace(operations["hook"], handler=recorded)


if __name__ == "__main__":
    record_hooks(sys.argv[1])
    sys.argv[1:] = ["serve"]
    main()
