"""An MCP server on stdio with one tool, `get`. It is slower to start than any client."""

import json
import os
import sys
import time

if __name__ == "__main__":
    time.sleep(float(os.environ.get("DELAY", "1.5")))
    for asked in map(json.loads, sys.stdin):
        results = {
            "initialize": {
                "protocolVersion": (asked.get("params") or {}).get("protocolVersion"),
                "capabilities": {"tools": {}},
                "serverInfo": {"name": "tickets", "version": "1"},
            },
            "tools/list": {"tools": [{"name": "get", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": os.environ.get("TICKET", "")}]},
        }
        reply = {"error": {"code": -32601, "message": "no such method"}}
        if asked.get("method") in results:
            reply = {"result": results[asked["method"]]}
        if "id" in asked:
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **reply}), flush=True)
