"""Speed and accuracy beside peers: `./run benchmark`."""
