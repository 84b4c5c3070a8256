"""How clients find the supervisor and talk to it: its address, the requests and results, and the clients."""
