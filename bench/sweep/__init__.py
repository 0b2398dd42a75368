"""./run bench --sweep: pooling and geometry against their peers, on work drawn from a seed."""
