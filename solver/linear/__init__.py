"""Two-class linear margins. Each method yields `Iterate`s, and only a certificate says when one is good enough."""
