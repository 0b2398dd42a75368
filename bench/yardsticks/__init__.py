"""The systems that the tree paper compares itself with. They are no part of the library."""
