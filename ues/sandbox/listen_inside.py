"""Runs first in a sandbox that has no network: `listen_inside.py SOCKET PORTS [COMMAND...]`.

Opens each port on the sandbox's own loopback, hands the listening sockets to the gateway outside,
and becomes the command. It imports nothing of UES, so that it starts quickly.
"""

import os
import signal
import socket
import sys

if __name__ == "__main__" and sys.platform == "linux":
    gateway, ports, *command = sys.argv[1:]
    with socket.socket(socket.AF_UNIX) as handover:
        handover.connect(gateway)
        for port in filter(None, ports.split(",")):
            with socket.create_server(("127.0.0.1", int(port))) as listener:
                socket.send_fds(handover, [b"."], [listener.fileno()])
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if command:
        os.execvp(command[0], command)
