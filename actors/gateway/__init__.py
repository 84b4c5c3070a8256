"""The supervisor's two sockets, and a task for each client and Pi extension that connects."""
