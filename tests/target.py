"""A host to scan, started by isolated.py in a network namespace of its own.

On each of its addresses 2222 greets as ssh does, 8080 is a web server, 4444 drops every SYN, and the
rest are closed. Port 9 tells which addresses have been connected to since it was last asked.
"""

import socket
import threading

IP_MINTTL = 21
touched = set()


def answer(connection, port):
    with connection:
        if port == 9:
            connection.sendall(" ".join(sorted(touched)).encode())
            touched.clear()
            return
        touched.add(connection.getsockname()[0])
        try:
            if port == 2222:
                connection.sendall(b"SSH-2.0-OpenSSH_9.2\r\n")
            if connection.recv(4096) and port == 8080:
                connection.sendall(b"HTTP/1.1 200 OK\r\nServer: nginx/1.2.3\r\nContent-Length: 2\r\n\r\nok")
        except OSError:
            pass


def serve(listener):
    while True:
        threading.Thread(target=answer, args=(listener.accept()[0], listener.getsockname()[1])).start()


silent = socket.create_server(("", 4444))
silent.setsockopt(socket.IPPROTO_IP, IP_MINTTL, 255)
for number in (9, 2222, 8080):
    threading.Thread(target=serve, args=(socket.create_server(("", number)),)).start()
print("listening", flush=True)
threading.Event().wait()
