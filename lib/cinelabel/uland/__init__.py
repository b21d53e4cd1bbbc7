"""U-LanD: landmarks on the key frames of a cine, which are told from the rest by the network's own doubt."""
