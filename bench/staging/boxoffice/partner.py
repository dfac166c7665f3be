"""Another company's service, which is not recorded. /N answers after N milliseconds."""
import http.server
import sys
import threading
import time


class Partner(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        time.sleep(int(self.path[1:]) / 1000)
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(b"tonight\n")


if __name__ == "__main__":
    http.server.ThreadingHTTPServer.request_queue_size = 64
    server = http.server.ThreadingHTTPServer((sys.argv[1], 80), Partner)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.stdin.read()
