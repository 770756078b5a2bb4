"""Terms, and how each kind is summarised, merged and encoded."""
