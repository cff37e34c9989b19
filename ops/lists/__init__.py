"""Lists of arrays whose items are values, kept in one buffer so that stacking is one launch."""
