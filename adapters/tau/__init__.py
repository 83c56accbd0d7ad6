"""What both generations of τ-bench share."""
