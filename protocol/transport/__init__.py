"""How requests and their answers travel: finding the supervisor, frames, and the clients."""
