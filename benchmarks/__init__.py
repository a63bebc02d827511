"""Each benchmark measures the product beside a peer, in one run. `./dev bench` runs them."""
