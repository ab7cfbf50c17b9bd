"""torch and Norse: following a module to describe it, and running a description in Norse."""
