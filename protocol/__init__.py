"""How clients find the supervisor and talk to it."""
